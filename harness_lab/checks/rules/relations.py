"""How one value can follow from another, each relation defined once.

A learned rule demands that a relation holds. `compare` tests whether it holds as often as before.
"""

from collections.abc import Container, Iterable, Sequence
from itertools import pairwise
from typing import Any

from harness_lab.core.records.objection import Objection
from harness_lab.core.values.compare import first_difference, same
from harness_lab.core.values.describe import brief

Values = list[Any]


def equal(left: Any, right: Any) -> bool:
    """As JSON sees it: 1 is 1.0. Floats may differ by rounding."""
    return bool(left == right) or same(left, right)


def strays(values: Values, others: Values) -> Values:
    """The values that are not among the others."""
    try:
        known: Any = set(others)
        return [value for value in values if value not in known]
    except TypeError:
        return [value for value in values if value not in others]


def changed(path: Any, value: Any, expected: Any, origin: str) -> Objection:
    inner, value, expected = first_difference(value, expected) or ((), value, expected)
    actual, due = brief(value), brief(expected)
    return Objection.at(
        path + inner, f"{actual}, but {origin} has {due}", expected=due, actual=actual
    )


def unquoted(texts: Values, sources: Values, *, in_order: bool) -> Values:
    """The sources that the texts do not hold. Case does not count."""
    folded = [str(text).casefold() for text in texts]
    if in_order and len(texts) > 1:
        if len(texts) != len(sources):
            return sources
        return [s for s, text in zip(sources, folded, strict=True) if spelt(s) not in text]
    text, position = "\n".join(folded), 0
    for source in sources:
        found = text.find(spelt(source), position)
        if found < 0:
            return [source]
        position = found + len(spelt(source)) if in_order else 0
    return []


def spelt(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).casefold()


def out_of_order(values: Sequence[Any], *, falling: bool) -> list[int]:
    """The place of each value that should have come before the one that it follows."""
    pairs = enumerate(pairwise(values), 1)
    return [at for at, (before, value) in pairs if (value > before if falling else value < before)]


def lost_facts(given: Iterable[Any], kept: Container[Any]) -> set[Any]:
    """The ids or numbers that are not among those kept. With the sides swapped, the invented."""
    return {fact for fact in given if fact not in kept and str(fact).lower() not in kept}
