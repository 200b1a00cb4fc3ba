"""How rules compare values."""

from typing import Any

from harness_lab.records.objection import Objection
from harness_lab.values.compare import first_difference, same
from harness_lab.values.describe import brief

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
