"""Mines the structure of a column, as a JSON Schema of types and keys."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harness_lab.analysis.learn.columns import Cell, Column
from harness_lab.analysis.learn.names import is_token
from harness_lab.analysis.learn.subjects import Pools
from harness_lab.chat.model import CALLS
from harness_lab.checks.rules.call_view import Chat
from harness_lab.checks.rules.kinds.shape import Shape
from harness_lab.checks.rules.schema import inner_schemas, type_name
from harness_lab.checks.rules.selectors import EACH

# How many independent cases each kind of claim needs.
FOR_KEYS = 2
FOR_REQUIRED_ARGUMENT = 4
FOR_LATER_ARGUMENT = 8
FOR_FILLED_PROSE = 12

_TOOL_NAME = r"^[\w-]+([.:/][\w-]+)*$"

_TYPES = ("type", "contentMediaType", "minItems", "pattern")

Schema = dict[str, Any]


@dataclass(frozen=True, slots=True)
class ShapeMiner:
    """`of_reply`: a model chose the values. `of_call`: they are one call of a tool."""

    pools: Pools
    of_reply: bool = False
    of_call: bool = False

    def schema(self, column: Column) -> Schema:
        """Nothing is known of a field that was always null, or of a provider's call ids."""
        is_field = len(column.pattern) > 1
        if column.pattern[-1] == "call_id" or (is_field and column.holds_only(type(None))):
            return {}
        schema = _types_of(column.values)
        if column.is_cargo:
            is_name = column.name in ("name", "tool_name") and column.holds_only(str)
            are_words = is_name and all(re.search(_TOOL_NAME, name) for name in column.values)
            return schema | {"pattern": _TOOL_NAME} if are_words else {}
        if any(isinstance(value, Chat) for value in column.values):
            built = column.children.get("messages")
            return schema if built is None else self.schema(built)
        held = [
            c for (_, v), (_, c) in zip(column.cells, column.contents, strict=True) if v is not c
        ]
        if not held:
            return schema | self._filled(column) | self._inside(column)
        strings = sum(isinstance(value, str) for value in column.values)
        # Text that now and then happens to be JSON has no shape.
        if len(held) > strings / 2:
            if len(held) == strings:
                schema["contentMediaType"] = "application/json"
            schema["contentSchema"] = _types_of(held) | self._inside(column)
        return schema

    def _filled(self, column: Column) -> Schema:
        texts = self.pools.texts(column) if column.texts else {}
        distinct = set().union(*texts.values())
        is_prose = any(" " in text for text in distinct) and len(column.pattern) > 1
        if "" in distinct or len(texts) < (FOR_FILLED_PROSE if is_prose else FOR_KEYS):
            return {}
        may_be_unset = self.of_reply
        return {} if may_be_unset and not all(map(is_token, distinct)) else {"minLength": 1}

    def _inside(self, column: Column) -> Schema:
        children = column.children
        if column.form == "tuple":
            items = [self.schema(child) for child in children.values()]
            return {"prefixItems": items, "minItems": len(items)}
        if column.form == "record":
            return self._record(column)
        keyword = "additionalProperties" if column.form == "map" else "items"
        return {keyword: self.schema(children[EACH])} if EACH in children else {}

    def _record(self, column: Column) -> Schema:
        records = [(p, value) for p, value in column.contents if isinstance(value, dict)]
        fields = {key: child for key, child in column.children.items() if isinstance(key, str)}
        schema: Schema = {"properties": {key: self.schema(c) for key, c in fields.items()}}
        pool = self.pools.of(column)
        are_arguments = self.of_call and column.pattern == ("output", "arguments")
        # With few cases a map looks like a record. Another step may have shown what it is.
        is_map = not are_arguments and any(c.form == "map" for c in pool)
        if is_map or (len(pool) == 1 and len(column.tasks) < FOR_KEYS):
            return schema
        always = _keys_in_all(records)
        if "role" in always and "content" in fields:
            return _message(schema["properties"], always, self.of_reply)
        if are_arguments:
            # Optional parameters follow the others, so the first is the least likely to be one.
            firsts = {next(iter(record), None) for _, record in records}
            first = always[:1] if len(firsts) == 1 else []
            always = [key for key in always if _is_needed(fields[key], key in first)]
            for key in fields.keys() - always:
                _allow(schema["properties"][key], "null", "string")
            for key in (key for key in always if all(fields[key].values) and fields[key].texts):
                schema["properties"][key]["minLength"] = 1
        schema["required"] = [key for key in always if key != "call_id"]
        return {keyword: value for keyword, value in schema.items() if value}


def shape_rules(schema: Schema, at: str) -> Iterator[Shape]:
    """One rule for each claim. Healthy data often lacks a key, and seldom changes a type."""
    types = _only(schema, _TYPES)
    lenient = _only(schema, _TYPES)
    for inner in inner_schemas(lenient):
        _allow(inner, "null")
    yield Shape(schema=lenient, at=at)
    if types != lenient:
        yield Shape(schema=types, at=at)
    for keyword in ("required", "minLength"):
        if part := _only(schema, (keyword,)):
            yield Shape(schema=part, at=at)


def _only(schema: Schema, keywords: tuple[str, ...]) -> Schema:
    """A copy with these keywords, and with what leads to them."""
    kept = {keyword: schema[keyword] for keyword in keywords if keyword in schema}
    for keyword in ("items", "additionalProperties", "contentSchema"):
        kept[keyword] = _only(schema.get(keyword, {}), keywords) if keyword in schema else {}
    fields = {key: _only(inner, keywords) for key, inner in schema.get("properties", {}).items()}
    kept["properties"] = {key: inner for key, inner in fields.items() if inner}
    items = [_only(inner, keywords) for inner in schema.get("prefixItems", ())]
    kept["prefixItems"] = items if any(items) else []
    return {keyword: value for keyword, value in kept.items() if value}


def _is_needed(argument: Column, is_first: bool) -> bool:
    """What one model always gives, the next leaves to its default. A value that changes from task
    to task can have none."""
    values = Counter(map(repr, argument.values))
    commonest = max(values.values()) / values.total()
    if argument.holds_only(int):
        # Unlike an id, a count or a limit comes in a few round sizes.
        return is_first and len(values) > FOR_REQUIRED_ARGUMENT and commonest <= 1 / 3
    needed = FOR_KEYS if is_first else FOR_REQUIRED_ARGUMENT
    is_varied = min(len(values), len(argument.tasks)) >= needed and commonest <= 0.75
    # Words after the first argument may be a remark, which only some models care to make.
    is_exact = argument.holds_only(list, dict, int, float) or all(map(is_token, argument.values))
    return is_varied and (is_first or (is_exact and len(argument.tasks) >= FOR_LATER_ARGUMENT))


def _message(properties: Schema, always: list[str], is_reply: bool) -> Schema:
    """What a logger adds is optional. Providers differ on empty, null and absent parts."""
    kept = {key: properties[key] for key in ("role", "content", CALLS) if key in properties}
    if not is_reply:
        return {"properties": kept, "required": [key for key in always if key in kept]}
    kept["content"] = {"type": kept["content"].get("type", "null")}
    _allow(kept["content"], "null", "string")
    _allow(kept.get(CALLS, {}), "null")
    return {"properties": kept, "required": ["role"]}


def _allow(schema: Schema, *names: str) -> None:
    if types := schema.get("type"):
        schema["type"] = sorted({*([types] if isinstance(types, str) else types), *names})


def _types_of(values: list[Any]) -> Schema:
    one_of_each = {type(value): value for value in values}.values()
    names = sorted({"array" if isinstance(v, Chat) else type_name(v) for v in one_of_each})
    return {"type": names[0] if len(names) == 1 else names}


def _keys_in_all(records: list[Cell]) -> list[str]:
    return [key for key in records[0][1] if all(key in record for _, record in records)]
