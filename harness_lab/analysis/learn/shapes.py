"""Mines the structure of a column, as a JSON Schema of types and keys."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from harness_lab.analysis.learn.columns import Cell, Column
from harness_lab.analysis.learn.names import holds_a_secret, is_token, names_an_id
from harness_lab.analysis.learn.subjects import Pools
from harness_lab.chat.model import CALLS
from harness_lab.checks.rules.call_view import Chat
from harness_lab.checks.rules.schema import type_name
from harness_lab.checks.rules.selectors import EACH

# How many independent cases each kind of claim needs.
FOR_KEYS = 2
FOR_VARIANT = 3
FOR_FILLED = 5
FOR_REQUIRED_ARGUMENT = 8
FOR_FILLED_PROSE = 12

_MOST_VARIANTS = 8
_TOOL_NAME = r"^[\w-]+([.:/][\w-]+)*$"

Schema = dict[str, Any]


@dataclass(frozen=True, slots=True)
class ShapeMiner:
    """`of_reply`: a model chose the values. `omits_arguments`: it was seen to leave some out."""

    pools: Pools
    of_reply: bool = False
    omits_arguments: bool = False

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
        may_be_unset = self.omits_arguments or (self.of_reply and "arguments" not in column.pattern)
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
        # With few cases a map looks like a record. Another step may have shown what it is.
        if any(c.form == "map" for c in pool) or (len(pool) == 1 and len(column.tasks) < FOR_KEYS):
            return schema
        always = _keys_in_all(records)
        if "role" in always and "content" in fields:
            return _message(schema["properties"], always, self.of_reply)
        if self.omits_arguments and column.pattern == ("output", "arguments"):
            # Optional parameters follow the others, so the first is the least likely to be one.
            firsts = {next(iter(record), None) for _, record in records}
            first = always[:1] if len(firsts) == 1 and len(always) == len(fields) else []
            always = [key for key in always if _is_needed(fields[key], key in first)]
            for key in fields.keys() - always:
                _allow(schema["properties"][key], "null")
            for key in (key for key in always if all(fields[key].values) and fields[key].texts):
                schema["properties"][key]["minLength"] = 1
        schema["required"] = [key for key in always if key != "call_id"]
        if not self.of_reply:
            schema["dependentRequired"] = _companions(column, records, always)
            schema["allOf"] = _variants(column, records, always)
        return {keyword: value for keyword, value in schema.items() if value}


def _is_needed(argument: Column, is_first: bool) -> bool:
    """A number or a flag that one model always gives, the next leaves to its default."""
    needed = FOR_KEYS if is_first else FOR_REQUIRED_ARGUMENT
    kinds = (str, list, dict, *[int] * (is_first and names_an_id(argument.name)))
    return len(argument.tasks) >= needed and argument.holds_only(*kinds)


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


def _is_supported(column: Column, records: list[Cell], needed: int) -> bool:
    return len({column.samples[position].task for position, _ in records}) >= needed


def _companions(column: Column, records: list[Cell], always: list[str]) -> Schema:
    """Optional keys that are only ever seen together."""
    by_presence: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for key, child in column.children.items():
        if isinstance(key, str) and key not in always and len(child.tasks) >= FOR_VARIANT:
            by_presence[tuple(n for n, (_, r) in enumerate(records) if key in r)].append(key)
    sets = [keys for keys in by_presence.values() if len(keys) > 1]
    return {key: [other for other in keys if other != key] for keys in sets for key in keys}


def _variants(column: Column, records: list[Cell], always: list[str]) -> list[Schema]:
    """Keys that a record has whenever one field, such as its `type`, has a certain value."""
    if all(len(record) == len(always) for _, record in records):
        return []
    variants = []
    for key in always:
        by_value: dict[str | None, list[Cell]] = defaultdict(list)
        for position, record in records:
            if record[key] is None or isinstance(record[key], str):
                by_value[record[key]].append((position, record))
        is_tag = 1 < len(by_value) <= _MOST_VARIANTS and not column.children[key].has_secret_name
        for value, alike in by_value.items():
            if value is not None and (not is_tag or is_token(value) or holds_a_secret(value)):
                continue
            extra = [k for k in _keys_in_all(alike) if _marks_out(k, alike, records)]
            if extra and _is_supported(column, alike, FOR_FILLED):
                condition = {"properties": {key: {"const": value}}}
                then = {"required": extra, "properties": _filled(extra, alike)}
                variants.append({"if": condition, "then": {k: v for k, v in then.items() if v}})
    return variants


def _marks_out(key: str, alike: list[Cell], records: list[Cell]) -> bool:
    """Many records that have the key are of this variant, and some records do not have it."""
    holders = sum(record.get(key) is not None for _, record in records)
    has_it = all(record[key] is not None for _, record in alike)
    return has_it and holders < len(records) and len(alike) > holders / 4


def _filled(keys: list[str], records: list[Cell]) -> Schema:
    return {key: _types_of([record[key] for _, record in records]) for key in keys}
