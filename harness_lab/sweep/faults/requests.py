"""Operators on what a request holds beside its messages: tools, their schemas, and settings."""

from functools import partial
from typing import Any

from harness_lab.chat.request import SETTINGS, offer
from harness_lab.core.records.step import Step
from harness_lab.sweep.faults.model import Example, FaultContext, Operator

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")


def _is_tool(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return False
    inner = entry.get("function", entry)
    return isinstance(inner, dict) and any(isinstance(inner.get(key), dict) for key in _SCHEMA_KEYS)


def _lists_tools(part: Any) -> bool:
    """By name, as a request step has them, or as a provider's list of definitions."""
    if type(part) not in (dict, list) or not part:
        return False
    return all(map(_is_tool, part.values() if isinstance(part, dict) else part))


def _without(record: dict[Any, Any], lost: Any) -> dict[Any, Any]:
    return {key: part for key, part in record.items() if key != lost}


def _drop_tool(tools: Any, context: FaultContext) -> Any:
    at = context.rng.randrange(len(tools))
    if isinstance(tools, dict):
        return _without(tools, list(tools)[at])
    return tools[:at] + tools[at + 1 :]


def _is_schema_with_fields(part: Any) -> bool:
    if type(part) is not dict or part.get("type") not in ("object", "OBJECT"):
        return False
    return isinstance(fields := part.get("properties"), dict) and bool(fields)


def _drop_schema_field(schema: dict[str, Any], context: FaultContext) -> Any:
    """It leaves `required` too, so the schema stays valid and no provider objects."""
    lost = context.rng.choice(list(schema["properties"]))
    smaller = {**schema, "properties": _without(schema["properties"], lost)}
    if isinstance(required := schema.get("required"), list):
        smaller["required"] = [name for name in required if name != lost]
    return smaller


def _settings_in(part: Any) -> list[str]:
    return [key for key in SETTINGS if part.get(key) is not None] if type(part) is dict else []


def _builds_requests(step: Step) -> bool:
    return step.layer not in ("model", "tool", "guardrail", "verify")


_SCHEMA = {"type": "object", "properties": {"id": {}, "reason": {}}, "required": ["id"]}
_on_request = partial(Operator, fits_step=_builds_requests, family="request")

OPERATORS = (
    _on_request(
        "drop_tool",
        "missing",
        _drop_tool,
        "Leaves one tool or handoff out of those offered",
        _lists_tools,
        example=Example({"find": offer("", {}), "refund": offer("", {})}),
        outermost=True,
    ),
    _on_request(
        "drop_schema_field",
        "missing",
        _drop_schema_field,
        "Leaves one field out of a schema, which stays valid",
        _is_schema_with_fields,
        example=Example(_SCHEMA),
    ),
    _on_request(
        "drop_setting",
        "missing",
        lambda part, context: _without(part, context.rng.choice(_settings_in(part))),
        "Leaves out one setting, such as tool_choice",
        lambda part: bool(_settings_in(part)),
        example=Example({"temperature": 0, "tool_choice": "required"}),
        outermost=True,
    ),
)
