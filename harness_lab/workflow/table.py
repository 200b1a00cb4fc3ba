"""Reads a transition table from a file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.files.reading import check_version, read_json
from harness_lab.core.files.validation import Stored, validated
from harness_lab.core.files.writing import FilePath
from harness_lab.workflow.parts import Transition
from harness_lab.workflow.state import Handler, State
from harness_lab.workflow.validation import located

Rows = list[dict[str, Any]]


class _State(Stored):
    name: str
    handler: str | None = None
    kind: str = "work"
    tools: list[str] = []
    retries: int = 0
    stable: bool = False


class _Transition(Stored):
    state: str
    next: str
    condition: Any = None
    action: Any = None


class _Table(Stored):
    start: str | None = None
    states: Rows = []
    transitions: Rows = []


def checked_table(document: Any) -> tuple[str | None, Rows, Rows]:
    """The start, the states and the transitions. Notes and nulls are left out of the rows."""
    table = validated(_Table, document)
    states = _checked_rows("state", _State, table.states)
    return table.start, states, _checked_rows("transition", _Transition, table.transitions)


def _checked_rows(what: str, model: type[Stored], rows: Rows) -> Rows:
    if not rows:
        raise UsageError(f'"{what}s" must be a list with at least one {what}')
    checked = []
    for number, row in enumerate(rows, 1):
        given = {key: value for key, value in row.items() if key != "note" and value is not None}
        with located(f"{what} {number}"):
            # Skipping a misspelt "condition" would make its transition hold always.
            for key in given:
                if key not in model.model_fields:
                    raise unknown_name("key", key, [*model.model_fields, "note"])
            validated(model, given)
        checked.append(given)
    return checked


FORMAT = 1


class Table(NamedTuple):
    """A table as read. Its states name their handlers, which `states_with` looks up."""

    path: FilePath
    start: str | None
    states: list[dict[str, Any]]
    transitions: list[Transition]

    def states_with(self, handlers: Mapping[str, Handler]) -> list[State]:
        states = []
        for row in self.states:
            name = row.get("handler")
            if name is not None and name not in handlers:
                with located(f"state {row['name']!r}"):
                    raise unknown_name("handler", name, handlers)
            states.append(State(**{**row, "handler": None if name is None else handlers[name]}))
        return states


def read_table(path: FilePath) -> Table:
    return table_in(read_json(path), path)


def table_in(document: Any, path: FilePath) -> Table:

    check_version(document, path, "transition table", FORMAT)
    with located(path):
        start, states, transitions = checked_table(document)
    return Table(path, start, states, [Transition(**row) for row in transitions])
