"""A second reading of a transition table, for replay to trust.

It translates each condition into a JSON Schema and lets a validator decide, where the workflow
walks the context itself. It knows the tests that the default table uses.
"""

from collections.abc import Callable
from typing import Any

from harness_lab.checks.rules.schema import Schema
from harness_lab.workflow.conditions import Context


def transition_chooser(rows: list[dict[str, Any]]) -> Callable[[str, Context], Any]:
    guarded = [(row, Schema(_as_schema(row.get("condition")))) for row in rows]

    def choose(state: str, context: Context) -> Any:
        fitting = (
            r for r, guard in guarded if r["state"] == state and not guard.objection(context)
        )
        row = next(fitting)
        return {"next": row["next"], "action": row.get("action")}

    return choose


def _as_schema(condition: Any) -> Any:
    match condition:
        case None:
            return True
        case {"equals": value}:
            schema = {"const": value}
        case {"mentions": words}:
            any_of = "|".join(words).replace(" ", r"\s+")
            schema = {"pattern": rf"(?i)(^|[^\w])({any_of})($|[^\w])"}
        case _:
            raise ValueError(f"no translation for {condition}")
    for key in reversed(condition["field"].split(".")):
        schema = {"required": [key], "properties": {key: schema}}
    return schema
