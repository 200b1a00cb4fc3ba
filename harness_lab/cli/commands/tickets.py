from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.operating import (
    by_option,
    chosen_model,
    db_option,
    list_rows,
    model_options,
    note_option,
    say,
)
from harness_lab.cli.options import json_option, stacked

if TYPE_CHECKING:
    from harness_lab.demos.tickets.triage import Triage
    from harness_lab.workflow.store import Job

_db_option = db_option("tickets.db")
_ticket_argument = click.argument("ticket")
_decision_options = stacked(_ticket_argument, by_option, note_option, model_options, _db_option)


@click.group("tickets")
def command() -> None:
    """Triage support tickets with a state machine."""


@contextmanager
def _triage(db: str, create: bool = False, **model: Any) -> Iterator["Triage"]:
    from harness_lab.demos.tickets.triage import Triage
    from harness_lab.workflow.store import Store

    chosen = chosen_model(**model)
    with Store(db, create=create) as store:
        yield Triage(store, chosen)


def _tell(job: "Job") -> None:
    place = f" at {job.state}" if job.status in ("waiting", "held") else ""
    route = f" ({job.context['team']}, {job.context['priority']})" if _is_routed(job) else ""
    say(f"{job.id}: {job.status}{place}{route}{job.reason and ': ' + job.reason}")


def _is_routed(job: "Job") -> bool:
    return job.status == "waiting" and {"team", "priority"} <= job.context.keys()


@command.command()
@click.argument("source")
@click.option("--table", metavar="FILE", help="A transition table. Default: the bundled one.")
@click.option(
    "--routing",
    type=click.Choice(["hybrid", "rules", "planner"]),
    default="hybrid",
    show_default=True,
    help="hybrid gives known kinds of request to the rules, and the rest to the planner.",
)
@model_options
@_db_option
def run(source: str, table: str | None, routing: str, **setup: Any) -> None:
    """Triage the tickets in SOURCE: JSON Lines of {"id", "text"}, or a folder of .txt files."""
    from harness_lab.demos.documents import read_documents
    from harness_lab.demos.tickets.triage import DEFAULT_TABLE

    tickets = read_documents(source)
    with _triage(**setup, create=True) as triage:
        triage.file(tickets, table or DEFAULT_TABLE)
        for ticket in tickets:
            _tell(triage.start(ticket, routing))
        if waiting := len(triage.store.queue()):
            say(f"{waiting} in the queue; see: harness-lab tickets queue")


@command.command("list")
@json_option
@_db_option
def list_tickets(json_file: str | None, db: str) -> None:
    """Show every ticket with its team and priority."""
    with _triage(db) as triage:
        columns = ("id", "status", "team", "priority", "told")
        list_rows("tickets", triage.outcomes(), columns, json_file)


@command.command()
@json_option
@_db_option
def queue(json_file: str | None, db: str) -> None:
    """Show the tickets that need a person."""
    with _triage(db) as triage:
        rows = [
            {"status": job.status, "state": job.state, "reason": job.reason}
            | (triage.desk.read_ticket(job.id) or {"id": job.id, "text": None})
            for job in triage.store.queue()
        ]
        list_rows("tickets", rows, ("id", "status", "state", "reason", "text"), json_file)


@command.command()
@_decision_options
def approve(ticket: str, by: str, note: str, **setup: Any) -> None:
    """Escalate a waiting ticket, or try a held one again."""
    with _triage(**setup) as triage:
        _tell(triage.decide(ticket, True, by=by, note=note))


@command.command()
@_decision_options
def reject(ticket: str, by: str, note: str, **setup: Any) -> None:
    """Refuse a waiting ticket's escalation, or give up a held one."""
    with _triage(**setup) as triage:
        _tell(triage.decide(ticket, False, by=by, note=note))


@command.command()
@model_options
@_db_option
def resume(**setup: Any) -> None:
    """Finish the tickets that were interrupted."""
    with _triage(**setup) as triage:
        interrupted = triage.store.jobs("running")
        for job in interrupted:
            _tell(triage.resume(job.id))
        if not interrupted:
            say("No ticket was interrupted.")


@command.command()
@_ticket_argument
@_db_option
def rollback(ticket: str, db: str) -> None:
    """Take a ticket back to its last stable state, and hold it."""
    with _triage(db) as triage:
        _tell(triage.rollback(ticket))


@command.command()
@click.argument("ticket", required=False)
@json_option
@_db_option
def log(ticket: str | None, json_file: str | None, db: str) -> None:
    """Show each state, tool call and decision."""
    with _triage(db) as triage:
        columns = ("at", "job", "state", "event", "detail")
        list_rows("events", triage.store.events(ticket), columns, json_file)


@command.command("table")
def print_table() -> None:
    """Print the bundled transition table, to start your own from."""
    from harness_lab.core.files.reading import read_text
    from harness_lab.demos.tickets.triage import DEFAULT_TABLE

    click.echo(read_text(DEFAULT_TABLE), nl=False)
