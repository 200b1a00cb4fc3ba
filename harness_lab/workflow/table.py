"""Reads a transition table from a file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from harness_lab.errors import UsageError, unknown_name
from harness_lab.files.reading import check_version, read_json
from harness_lab.files.writing import FilePath
from harness_lab.values.describe import brief
from harness_lab.workflow.parts import Transition
from harness_lab.workflow.state import Handler, State
from harness_lab.workflow.validation import located

FORMAT = 1

_TYPE_NAMES = {str: "text", list: "a list", int: "a whole number", bool: "true or false"}
_STATE_KEYS = {
    "name": str,
    "handler": str,
    "kind": str,
    "tools": list,
    "retries": int,
    "stable": bool,
}
_TRANSITION_KEYS = {"state": str, "condition": object, "action": object, "next": str}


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
        states = _rows(document, "state", _STATE_KEYS, ("name",))
        rows = _rows(document, "transition", _TRANSITION_KEYS, ("state", "next"))
        start = document.get("start")
        if not isinstance(start, str | None):
            raise UsageError(f'"start" names a state; it cannot be {brief(start)}')
    return Table(path, start, states, [Transition(**row) for row in rows])


def _rows(
    document: dict[str, Any], what: str, keys: Mapping[str, type], required: tuple[str, ...]
) -> list[dict[str, Any]]:
    rows = document.get(f"{what}s")
    if not isinstance(rows, list) or not rows:
        raise UsageError(f'"{what}s" must be a list with at least one {what}')
    read = []
    for number, row in enumerate(rows, 1):
        with located(f"{what} {number}"):
            read.append(_row(row, keys, required))
    return read


def _row(row: Any, keys: Mapping[str, type], required: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise UsageError(f"expected an object, got {brief(row)}")
    given = {key: value for key, value in row.items() if key != "note" and value is not None}
    for key, value in given.items():
        # Skipping a misspelt "condition" would make its transition hold always.
        if key not in keys:
            raise unknown_name("key", key, [*keys, "note"])
        if not isinstance(value, keys[key]):
            raise UsageError(f"{key!r} must be {_TYPE_NAMES[keys[key]]}, not {brief(value)}")
    if not all(isinstance(name, str) for name in given.get("tools", ())):
        raise UsageError(f"'tools' must be a list of names, not {brief(given['tools'])}")
    for key in required:
        if key not in given:
            raise UsageError(f"it has no {key!r}")
    return given
