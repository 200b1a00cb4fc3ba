"""The desk's tools. Each result is checked by asking the database whether it holds such a row."""

from collections.abc import Callable
from typing import Any

from harness_lab.demos.contracts import contract
from harness_lab.demos.tickets.desk import Desk
from harness_lab.runtime.layer import layer
from harness_lab.workflow.database import Row
from harness_lab.workflow.parts import Tool

_ASSIGNMENT = contract("tickets", "assignment").document["properties"]
_RECIPIENTS = {"enum": [*_ASSIGNMENT["team"]["enum"], "on-call"]}


def desk_tools(desk: Desk) -> list[Tool]:
    def is_on_file(read: Row, ticket: str) -> bool:
        return read["id"] == ticket and desk.holds("tickets", id=ticket, text=read["text"]) == 1

    def is_assigned(result: Row, ticket: str, **asked: str) -> bool:
        return result == asked and desk.holds("assignments", ticket=ticket, **asked) > 0

    def is_in_the_outbox(result: Row, ticket: str, team: str = "customer") -> bool:
        return result["told"] == team and desk.holds("outbox", ticket=ticket, recipient=team) == 1

    def matches_the_rows(outcome: Row, ticket: str) -> bool:
        assignment = {name: outcome[name] for name in _ASSIGNMENT if outcome["team"] is not None}
        assigned = desk.holds("assignments", ticket=ticket, **assignment) > 0
        told = [desk.holds("outbox", ticket=ticket, recipient=name) for name in outcome["told"]]
        sent = desk.holds("outbox", ticket=ticket)
        return assigned == bool(assignment) and all(told) and len(told) == sent

    return [
        _tool(desk.read_ticket, "ticket", is_on_file, "Reads a ticket.", undo=_nothing),
        _tool(
            desk.assign,
            "assignment",
            is_assigned,
            "Gives the ticket to a team. Returns the team and priority.",
            undo=desk.unassign,
            parameters=_ASSIGNMENT,
        ),
        _tool(
            desk.notify,
            "message",
            is_in_the_outbox,
            'Tells a team about the ticket. Returns {"told": TEAM}.',
            parameters={"team": _RECIPIENTS},
        ),
        _tool(
            desk.ask_customer,
            "message",
            is_in_the_outbox,
            'Asks the customer for details. Returns {"told": "customer"}.',
        ),
        _tool(desk.read_outcome, "outcome", matches_the_rows, "Reads it back.", undo=_nothing),
    ]


def _tool(
    function: Callable[..., Any],
    result: str,
    relation: Callable[..., bool],
    description: str,
    undo: Callable[..., Any] | None = None,
    parameters: dict[str, Any] | None = None,
) -> Tool:
    returns = contract("tickets", result)
    properties = {"ticket": {"type": "string"}, **(parameters or {})}
    return Tool(
        function.__name__,
        layer("tool", contract=returns.check, relation=relation)(function),
        {
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        },
        returns=returns.document,
        undo=undo,
        description=description,
    )


def _nothing(ticket: str) -> None:
    """Reading leaves nothing to undo."""
