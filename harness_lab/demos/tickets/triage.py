"""The tickets harness: read a ticket, judge its urgency, route it, update the desk, notify."""

import json
from pathlib import Path
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.core.files.reading import read_json
from harness_lab.core.files.writing import FilePath
from harness_lab.demos.tickets.desk import Desk, Setup
from harness_lab.demos.tickets.handlers import handlers_for
from harness_lab.demos.tickets.scripted import scripted_model
from harness_lab.demos.tickets.tools import desk_tools
from harness_lab.workflow.asking import SCRIPTED, name_of_model
from harness_lab.workflow.chat import Model, Reply, Request
from harness_lab.workflow.machine import Workflow, from_table
from harness_lab.workflow.store import Job, Store
from harness_lab.workflow.table import Table, table_in

DEFAULT_TABLE = Path(__file__).with_name("transitions.json")


class Triage:
    """A ticket keeps the table that it was filed with, so that any process can take it further."""

    def __init__(self, store: Store, model: Model | None = None) -> None:
        self.store = store
        self.desk = Desk(store)
        self._model = model
        self._workflows: dict[Setup, Workflow] = {}

    def file(self, tickets: dict[str, str], table: FilePath = DEFAULT_TABLE) -> None:
        document = read_json(table)
        setup = Setup(json.dumps(document), name_of_model(self._model))
        self._workflows[setup] = self._build(table_in(document, table), setup)
        self.desk.file(tickets, setup)

    def start(self, ticket: str, routing: str = "hybrid") -> Job:
        return self._workflow(ticket).start(self.store, ticket, {"id": ticket, "routing": routing})

    def resume(self, ticket: str) -> Job:
        return self._workflow(ticket).resume(self.store, ticket)

    def decide(self, ticket: str, approved: bool, *, by: str, note: str = "") -> Job:
        self.store.decide(ticket, approved, by=by, note=note)
        return self.resume(ticket)

    def rollback(self, ticket: str) -> Job:
        return self._workflow(ticket).rollback(self.store, ticket)

    def outcomes(self) -> list[dict[str, Any]]:
        return [
            {"id": job.id, "status": job.status, **self.desk.read_outcome(job.id)}
            for job in self.store.jobs()
        ]

    def _workflow(self, ticket: str) -> Workflow:
        setup = self.desk.setup_of(ticket)
        if setup not in self._workflows:
            table = table_in(json.loads(setup.transitions), self.store.path)
            self._workflows[setup] = self._build(table, setup)
        return self._workflows[setup]

    def _build(self, table: Table, setup: Setup) -> Workflow:
        def absent_model(_request: Request) -> Reply:
            raise UsageError(
                f"this ticket was filed with the model {setup.model!r}; "
                "go on with: harness-lab tickets resume --model-url URL"
            )

        model = self._model or (scripted_model if setup.model == SCRIPTED else absent_model)
        return from_table(table, handlers_for(model), desk_tools(self.desk))
