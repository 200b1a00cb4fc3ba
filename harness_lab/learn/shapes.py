"""Mines a JSON Schema from a column."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from harness_lab.learn import formats
from harness_lab.learn.columns import Cell, Column
from harness_lab.learn.names import holds_a_secret, is_token, names_an_id
from harness_lab.learn.subjects import Pools
from harness_lab.rules.call_view import Chat
from harness_lab.rules.numbers import is_number
from harness_lab.rules.selectors import EACH, KEYS

# How many independent cases each kind of claim needs.
FOR_KEYS = 2
FOR_VARIANT = 3
FOR_FILLED = 5
FOR_SELDOM_EMPTY = 12

_TYPES = {type(None): "null", bool: "boolean", int: "number", float: "number", str: "string"}
_MESSAGE_KEYS = ("role", "content", "tool_calls")
_MOST_VARIANTS = 8
_TOOL_NAME = r"^[\w-]+([.:/][\w-]+)*$"

Schema = dict[str, Any]


@dataclass(frozen=True, slots=True)
class ShapeMiner:
    """Without `judges_values` it gives types and keys, and no format, enum, range or size."""

    pools: Pools
    judges_values: bool = True
    is_checker: bool = False

    def schema(self, column: Column) -> Schema:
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
            return schema | self._text(column) | self._number(column) | self._inside(column)
        strings = sum(isinstance(value, str) for value in column.values)
        # Text that now and then happens to be JSON has no shape.
        if len(held) > strings / 2:
            if len(held) == strings:
                schema["contentMediaType"] = "application/json"
            schema["contentSchema"] = _types_of(held) | self._inside(column)
        return schema

    def _judges(self, column: Column) -> bool:
        is_call_id = column.pattern == ("output", "call_id")
        free = column.is_derived or self.pools.is_sensitive(column)
        return (self.judges_values or is_call_id) and not free

    def _text(self, column: Column) -> Schema:
        if not column.texts:
            return {}
        texts = self.pools.texts(column)
        if self._judges(column):
            # The words of a message's envelope are fixed by the protocol, not by the data.
            is_envelope = all(value in ("assistant", "function") for value in column.values)
            needed = formats.FOR_FORMAT if is_envelope else formats.FOR_CHOICES
            if not self.is_checker and (choices := formats.choices_of(texts, needed)):
                is_plain = column.holds_only(str, type(None))
                nothing = [None] if None in column.values else []
                return {"enum": [*choices, *nothing]} if is_plain else {}
            if pattern := formats.pattern_of(texts):
                return {"pattern": pattern}
        never_empty = not any("" in group for group in texts.values())
        return {"minLength": 1} if never_empty and len(texts) >= FOR_KEYS else {}

    def _number(self, column: Column) -> Schema:
        if not (self._judges(column) and any(map(is_number, column.values))):
            return {}
        if self.is_checker or names_an_id(column.name):
            return {}
        numbers = self.pools.values(column, int, float)
        are_plain = all(is_number(number) for group in numbers.values() for number in group)
        if not are_plain:
            return {}
        bounds = formats.range_of(numbers)
        band = formats.band_of(self.pools.values(column, int, float, same_holder=True))
        if "maximum" in band:
            band["maximum"] = min(band["maximum"], bounds.get("maximum", band["maximum"]))
        return bounds | band

    def _inside(self, column: Column) -> Schema:
        children = column.children
        if column.form == "tuple":
            items = [self.schema(child) for child in children.values()]
            return {"prefixItems": items, "minItems": len(items)}
        schema: Schema = self._record(column) if column.form == "record" else {}
        if column.form == "map":
            schema["additionalProperties"] = self.schema(children[EACH])
            if pattern := self._text(children[KEYS]).get("pattern"):
                schema["propertyNames"] = {"pattern": pattern}
            if self._is_never_empty(column, dict):
                schema["minProperties"] = 1
        elif EACH in children:
            schema["items"] = self.schema(children[EACH])
            if self.judges_values and self._is_never_empty(column, list):
                schema["minItems"] = 1
        return schema

    def _is_never_empty(self, column: Column, kind: type) -> bool:
        """Where sizes vary and go down to one, none is only a matter of time."""
        by_group = self.pools.values(column, kind)
        sizes = {len(value) for values in by_group.values() for value in values}
        needed = FOR_SELDOM_EMPTY if 1 in sizes and len(sizes) > 1 else FOR_FILLED
        items = column.children[EACH]
        follows_input = items.is_counted or items.is_derived
        return 0 not in sizes and len(by_group) >= needed and not follows_input

    def _record(self, column: Column) -> Schema:
        records = [(p, value) for p, value in column.contents if isinstance(value, dict)]
        fields = {key: child for key, child in column.children.items() if isinstance(key, str)}
        schema: Schema = {"properties": {key: self.schema(c) for key, c in fields.items()}}
        pool = self.pools.of(column)
        # With few cases a map looks like a record. Another step may have shown what it is.
        if any(c.form == "map" for c in pool) or (len(pool) == 1 and len(column.groups) < FOR_KEYS):
            return schema
        always = _keys_in_all(records)
        if "role" in always and "content" in fields:
            # What a logger adds to a message is optional, but it comes as a set.
            always = [key for key in always if key in _MESSAGE_KEYS]
        schema["required"] = always
        schema["dependentRequired"] = _companions(column, records, always)
        schema["allOf"] = _variants(column, records, always)
        return {keyword: value for keyword, value in schema.items() if value}


def _types_of(values: list[Any]) -> Schema:
    kinds = {type(value) for value in values}
    names = sorted({_type_name(kind) for kind in kinds})
    return {"type": names[0] if len(names) == 1 else names}


def _type_name(kind: type) -> str:
    if issubclass(kind, list | Chat):
        return "array"
    return next((name for base, name in _TYPES.items() if issubclass(kind, base)), "object")


def _keys_in_all(records: list[Cell]) -> list[str]:
    return [key for key in records[0][1] if all(key in record for _, record in records)]


def _is_supported(column: Column, records: list[Cell], needed: int) -> bool:
    return len({column.samples[position].group for position, _ in records}) >= needed


def _companions(column: Column, records: list[Cell], always: list[str]) -> Schema:
    """Optional keys that are only ever seen together."""
    by_presence: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for key, child in column.children.items():
        if isinstance(key, str) and key not in always and len(child.groups) >= FOR_VARIANT:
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
