"""Loosens a JSON Schema just enough to accept one more value."""

from typing import Any

from harness_lab.checks.rules.schema import Schema
from harness_lab.checks.rules.selectors import opened

_TYPES = {type(None): "null", bool: "boolean", int: "number", float: "number", str: "string"}


def type_name(value: Any) -> str:
    """The value's type, as JSON Schema calls it."""
    if isinstance(value, list):
        return "array"
    return next((name for kind, name in _TYPES.items() if isinstance(value, kind)), "object")


def widened(schema: Any, value: Any) -> Any:
    """A copy. Types, choices and bounds are extended, and any other keyword that objects goes."""
    if not isinstance(schema, dict):
        return schema or {}
    wider = dict(schema)
    if isinstance(value, dict):
        named = schema.get("properties", {})
        if named:
            wider["properties"] = {
                key: widened(inner, value[key]) if key in value else inner
                for key, inner in named.items()
            }
        if "required" in schema:
            wider["required"] = [key for key in schema["required"] if key in value]
        _widen_each(wider, "additionalProperties", [v for k, v in value.items() if k not in named])
    elif isinstance(value, list):
        _widen_each(wider, "items", value)
    elif isinstance(value, str) and opened(value) is not value:
        _widen_each(wider, "contentSchema", [opened(value)])
    elif isinstance(value, str):
        wider.pop("contentMediaType", None)
    for keyword, demand in list(wider.items()):
        siblings = {"properties": wider.get("properties", {})} if "Properties" in keyword else {}
        if Schema({**siblings, keyword: demand}).objection(value) is None:
            continue
        if keyword == "type":
            wider[keyword] = [*([demand] if isinstance(demand, str) else demand), type_name(value)]
        elif keyword == "enum":
            wider[keyword] = [*demand, value]
        elif keyword in ("minimum", "maximum"):
            wider[keyword] = value
        else:
            del wider[keyword]
    return wider


def _widen_each(schema: dict[str, Any], keyword: str, values: list[Any]) -> None:
    for value in values if keyword in schema else ():
        schema[keyword] = widened(schema[keyword], value)
