"""Mines what the values of one field are like. Each claim is a rule, to be weighed on its own."""

from collections.abc import Iterator
from typing import Any

from harness_lab.analysis.learn import formats
from harness_lab.analysis.learn.columns import Column
from harness_lab.analysis.learn.evidence import backed_by
from harness_lab.analysis.learn.names import names_an_id
from harness_lab.analysis.learn.subjects import Pools
from harness_lab.checks.rules.kinds.shape import Shape
from harness_lab.checks.rules.relations import is_number
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.selectors import EACH, LINES

FOR_FILLED = 5
FOR_SELDOM_EMPTY = 12


def value_rules(column: Column, pools: Pools, *, of_checker: bool = False) -> Iterator[Rule]:
    """A format, a set of choices, a range, and that a list or map is never empty.

    A checker that never had to say no may still do so, in any words and with any score.
    """
    if column.is_cargo or LINES in column.pattern:
        return
    claims = [_filled(column, pools)]
    if not (column.is_derived or pools.is_sensitive(column)):
        claims.append(_format(column, pools, of_checker))
        claims += [] if of_checker else [_range(column, pools)]
    tasks = len(set().union(*(member.tasks for member in pools.of(column))))
    for schema in filter(None, claims):
        yield backed_by(Shape(at=column.selector, schema=schema), tasks)


def _format(column: Column, pools: Pools, of_checker: bool) -> dict[str, Any]:
    if not column.texts:
        return {}
    texts = pools.texts(column)
    if not of_checker and (choices := formats.choices_of(texts)):
        return {"enum": [*choices, None]} if column.holds_only(str, type(None)) else {}
    pattern = formats.pattern_of(texts)
    return {"pattern": pattern} if pattern else {}


def _range(column: Column, pools: Pools) -> dict[str, Any]:
    if not any(map(is_number, column.values)) or names_an_id(column.name):
        return {}
    numbers = pools.values(column, int, float)
    if not all(is_number(number) for of_task in numbers.values() for number in of_task):
        return {}
    bounds = formats.range_of(numbers)
    band = formats.band_of(pools.values(column, int, float, same_holder=True))
    if "maximum" in band:
        band["maximum"] = min(band["maximum"], bounds.get("maximum", band["maximum"]))
    return bounds | band


def _filled(column: Column, pools: Pools) -> dict[str, Any]:
    """Where sizes vary and go down to one, none is only a matter of time."""
    items = column.children.get(EACH)
    if items is None or items.is_counted or items.is_derived:
        return {}
    by_task = pools.values(column, list, dict)
    sizes = {len(value) for values in by_task.values() for value in values}
    needed = FOR_SELDOM_EMPTY if 1 in sizes and len(sizes) > 1 else FOR_FILLED
    if 0 in sizes or len(by_task) < needed:
        return {}
    schema = {"minProperties" if column.form == "map" else "minItems": 1}
    return {"contentSchema": schema} if str in map(type, column.values) else schema
