"""Describes any value part by part: its types, keys, notation, sizes and order."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from harness_lab.analysis.compare.drift.texts import (
    instruction_traits,
    length_traits,
    text_traits,
    without_numbers,
)
from harness_lab.analysis.compare.drift.vocabulary import Trait
from harness_lab.checks.rules.relations import out_of_order
from harness_lab.core.values.moments import is_epoch
from harness_lab.core.values.notation import read_text
from harness_lab.core.values.paths import format_path

# A large value is described by a sample, so that its size costs little.
_DEEPEST = 6
_MOST_KEYS = 60
_FIRST_ITEMS = 2
_MOST_ORDERED = 50
# One odd row is the data's doing, and no change in how rows are sorted.
_OUT_OF_ORDER = 0.25
_NOTATIONS = {"json": "JSON", "python": "a Python repr", "yaml": "YAML"}
_MAP_KEY = re.compile(r".*\d{2}|\d|.*@")
_CAMEL_CASE = re.compile(r"[a-z]+[A-Z]")


class Shape(NamedTuple):
    """One part of a value. In `field`, `[*]` stands for any item of a list or a map."""

    field: str
    traits: frozenset[Trait]
    value: Any
    size: tuple[str, float] | None = None


class Describer(NamedTuple):
    """`exact` is for what code writes, such as a prompt or a setting: there every value counts."""

    ignored: frozenset[str]
    exact: bool = False

    def shapes(self, value: Any, field: str = "$", depth: int = 0) -> Iterator[Shape]:
        """The value itself, and then its parts."""
        written: list[Trait] = []
        data = value
        if isinstance(value, str) and (reading := read_text(value)).notation != "text":
            data = reading.data
            written = [("notation", _NOTATIONS[reading.notation])]
            # The length of the text would give away an ignored field.
            written += [] if self.ignored else length_traits(value)
        if isinstance(data, dict):
            traits, parts = self._of_object(data, field)
        elif isinstance(data, list):
            traits, parts = self._of_list(data, field)
        else:
            yield self._of_scalar(data, field)
            return
        if not data:
            traits.append(("empty", ""))
        count = len(data.keys() - self.ignored) if isinstance(data, dict) else len(data)
        yield Shape(field, frozenset(traits + written), value, ("number of items", count))
        if depth < _DEEPEST:
            for inner, part in parts:
                yield from self.shapes(part, inner, depth + 1)

    def _of_object(
        self, data: dict[str, Any], field: str
    ) -> tuple[list[Trait], list[tuple[str, Any]]]:
        keys = tuple(data)[:_MOST_KEYS]
        traits, named = _key_traits(keys, self)
        parts = [(field + segment, data[key]) for key, segment in named.items()]
        mapped = [data[key] for key in keys if key not in named and key not in self.ignored]
        failed = [("error", "")] if data.get("error") else []
        return [*traits, *failed], parts + [(f"{field}[*]", part) for part in _sample(mapped)]

    def _of_list(self, data: list[Any], field: str) -> tuple[list[Trait], list[tuple[str, Any]]]:
        traits = [("type", "a list"), ("count", str(len(data)))]
        names = [_name_of(item) for item in data[:_MOST_KEYS]] if self.exact else []
        if names and all(names):
            traits += [("item", repr(name)) for name in names]
            segments = (format_path((name,))[1:] for name in names)
            return traits, [(field + at, item) for at, item in zip(segments, data, strict=False)]
        items = data[:_MOST_ORDERED]
        if len(items) > 1:
            traits += _repeats(items)
            traits += self._orders(items)
        return traits, [(f"{field}[*]", item) for item in _sample(data)]

    def _orders(self, items: list[Any]) -> Iterator[Trait]:
        columns = {"": items}
        if all(isinstance(item, dict) for item in items):
            keys = [key for key in list(items[0])[:_MOST_KEYS] if key not in self.ignored]
            columns = {f" of {key!r}": [item.get(key) for item in items] for key in keys}
        for name, column in columns.items():
            kinds = set(map(type, column))
            if (kinds <= {int, float} or kinds == {str}) and column[0] != column[-1]:
                strays = _OUT_OF_ORDER * (len(column) - 1)
                if len(out_of_order(column, falling=False)) <= strays:
                    yield "order", f"rising order{name}"
                elif len(out_of_order(column, falling=True)) <= strays:
                    yield "order", f"falling order{name}"

    def _of_scalar(self, value: Any, field: str) -> Shape:
        if isinstance(value, str):
            traits = instruction_traits(value) if self.exact else text_traits(value)
            return Shape(field, traits, value, None if self.exact else ("length", len(value)))
        if value is None:
            return Shape(field, frozenset({("type", "null")}), value)
        said = [("equals", repr(value))] if self.exact else []
        if isinstance(value, bool):
            said = said or [("word", repr(value))]
            return Shape(field, frozenset([("type", "true or false"), *said]), value)
        if not isinstance(value, int | float) or not abs(value) < 1e300:
            return Shape(field, frozenset({("mark", "a number that is not finite")}), value)
        if is_epoch(value):
            # Later runs have later times, which is no change in the step.
            return Shape(field, frozenset({("type", "a number"), ("number", "positive")}), value)
        said += [("type", "a number"), ("number", _sign_of(value))]
        if isinstance(value, float):
            said.append(("number", "written with a decimal point"))
        if value != math.floor(value):
            said.append(("number", "a fraction"))
        elif value and value % 100 == 0:
            said.append(("number", "a multiple of 100"))
        return Shape(field, frozenset(said), value, ("value", value))


@lru_cache(maxsize=4096)
def _key_traits(keys: tuple[str, ...], describer: Describer) -> tuple[list[Trait], dict[str, str]]:
    """Keys that are ids make a map, whose keys are data and not structure."""
    ignored, exact = describer
    named = [key for key in keys if key not in ignored and (exact or not _MAP_KEY.match(key))]
    traits = [("type", "an object"), *(("key", repr(key)) for key in named)]
    if any(_CAMEL_CASE.match(key) for key in named):
        traits.append(("key style", "camelCase"))
    if any("_" in key for key in named):
        traits.append(("key style", "snake_case"))
    return traits, {key: format_path((key,))[1:] for key in named}


def _sample(items: list[Any]) -> list[Any]:
    return items[:_FIRST_ITEMS] + items[_FIRST_ITEMS:][-1:]


def _name_of(item: Any) -> str | None:
    if isinstance(item, dict):
        item = item.get("name") or _name_of(item.get("function"))
    return item if isinstance(item, str) and item.isidentifier() else None


def _repeats(items: list[Any]) -> Iterator[Trait]:
    distinct = set(map(str, items))
    if len(distinct) < len(items):
        yield "twice", "item"
    if isinstance(items[0], str) and len(set(map(without_numbers, distinct))) < len(distinct):
        yield "rivals", ""


def _sign_of(number: float) -> str:
    return "zero" if number == 0 else "negative" if number < 0 else "positive"
