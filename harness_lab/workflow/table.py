"""Reads a transition table from a file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from harness_lab.core.errors import unknown_name
from harness_lab.core.files.reading import check_version, read_json
from harness_lab.core.files.writing import FilePath
from harness_lab.workflow.parts import Transition
from harness_lab.workflow.state import Handler, State
from harness_lab.workflow.validation import located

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
    from harness_lab.workflow.table_format import checked_table

    check_version(document, path, "transition table", FORMAT)
    with located(path):
        start, states, transitions = checked_table(document)
    return Table(path, start, states, [Transition(**row) for row in transitions])
