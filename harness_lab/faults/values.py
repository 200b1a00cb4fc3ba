"""Operators that act on any value."""

import math
from decimal import Decimal
from typing import Any

from harness_lab.faults.model import Operator, Strike
from harness_lab.values.parts import fields_of


def _raise(_: Any, strike: Strike) -> Any:
    raise RuntimeError("unexpected state")


def _no_output(_: Any, strike: Strike) -> None:
    return None


def _retype(value: Any, strike: Strike) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value.splitlines()
    if isinstance(value, list | tuple):
        return {str(position): item for position, item in enumerate(value)}
    if (fields := fields_of(value)) is not None:
        return [[key, part] for key, part in fields.items()]
    return str(value)


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) in (float, Decimal) and math.isfinite(value))


def _change_number(value: Any, strike: Strike) -> Any:
    share = strike.magnitude or (1 + strike.seed % 50) / 100
    if isinstance(value, int):
        return value + max(1, int(abs(value) * Decimal(share)))
    changed = round(float(value) + max(abs(float(value)) * share, 0.01), 2)
    return type(value)(str(changed))


OPERATORS = (
    Operator("raise", "crash", _raise, "Raises an ordinary exception", whole=True, skips_body=True),
    Operator("no_output", "missing", _no_output, "Returns None", whole=True),
    Operator(
        "retype",
        "malformed",
        _retype,
        "Gives a part another type",
        acts_on=lambda value: value is not None,
    ),
    Operator("change_number", "corrupt", _change_number, "Changes one number", acts_on=_is_number),
)
