"""A compiled JSON Schema, for contracts and learned rules alike, and how to loosen one."""

from collections.abc import Iterator
from typing import Any

import jsonschema_rs

from harness_lab.checks.rules.selectors import opened
from harness_lab.core.errors import UsageError
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief, shorten
from harness_lab.core.values.paths import Path, format_path
from harness_lab.core.values.plain import to_outline


class Schema:
    """A compiled JSON Schema that takes any Python value. It never fetches a remote `$ref`."""

    def __init__(self, schema: Any, source: str = "JSON Schema") -> None:
        if not isinstance(schema, dict | bool):
            raise UsageError(f"{source}: invalid schema: it must be a JSON object")
        try:
            self._validator = jsonschema_rs.validator_for(schema, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            where = format_path(tuple(getattr(error, "instance_path", ())))
            reason = shorten(getattr(error, "message", str(error)))
            raise UsageError(f"{source}: invalid schema at {where}: {reason}") from None

    def objection(self, value: Any, *_call_and_trace: object, at: Path = ()) -> Objection | None:
        """None where the value fits. `at` is where the value stands in a larger one."""
        try:
            try:
                self._validator.validate(value)
            except jsonschema_rs.ValidationError:
                raise
            except ValueError:
                # Not JSON data as it stands: a dataclass or a model, say.
                self._validator.validate(to_outline(value))
        except jsonschema_rs.ValidationError as error:
            path = (*at, *error.instance_path)
            return Objection.at(path, _keep_ending(error.message), actual=brief(error.instance))
        return None


def _keep_ending(message: str) -> str:
    """The validator quotes the whole value first and names the broken rule last."""
    if len(message) <= 200:
        return message
    rule = message[max(message.rfind(" is "), message.rfind(" has "), message.rfind(" does ")) :]
    return shorten(message, 100) + shorten(rule, 100)


_TYPES = {type(None): "null", bool: "boolean", int: "number", float: "number", str: "string"}


def type_name(value: Any) -> str:
    """The value's type, as JSON Schema calls it."""
    if isinstance(value, list):
        return "array"
    return next((name for kind, name in _TYPES.items() if isinstance(value, kind)), "object")


def inner_schemas(schema: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The schemas of all fields and items, at any depth, JSON inside strings included."""
    if isinstance(content := schema.get("contentSchema"), dict):
        yield from inner_schemas(content)
    rest = (schema.get("items"), schema.get("additionalProperties"))
    for inner in (*schema.get("properties", {}).values(), *schema.get("prefixItems", ()), *rest):
        if isinstance(inner, dict):
            yield inner
            yield from inner_schemas(inner)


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
