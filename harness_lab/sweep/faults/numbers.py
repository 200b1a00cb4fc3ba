"""Changes a number, held as one or written in a string, and keeps its type and its precision."""

import math
import re
from decimal import Decimal
from enum import Enum
from typing import Any

from harness_lab.sweep.faults.model import FaultContext
from harness_lab.sweep.faults.shapes import is_text

# A number that stands alone: not a piece of a word, a date, a time, an id or a version.
_WRITTEN = re.compile(r"(?<![\w.:/#])(?<!\w-)[0-9]{1,30}(?:\.[0-9]{1,30})?(?!\w|[-.:/]\w)")


def holds_number(part: Any) -> bool:
    kind = type(part)
    if kind is int or kind is dict:
        return kind is int
    if kind is float:
        return math.isfinite(part)
    if kind is str:
        return _WRITTEN.search(part) is not None and is_text(part)
    if isinstance(part, float):
        return math.isfinite(part) and not isinstance(part, Enum)
    # The numbers that numpy and pandas hand out are floats, or these.
    return kind.__name__ == "int64" or (kind is Decimal and part.is_finite())


def change_number(part: Any, context: FaultContext) -> Any:
    """Up or down by 1% to 50%, or by `magnitude`, and by at least one unit of the last digit."""
    share = context.magnitude
    if share is None:
        share = (1 + (context.seed >> 8) % 50) / (100 if context.seed >> 20 & 1 else -100)
    if not isinstance(part, str | float | Decimal):
        return type(part)(_shifted(int(part), share))
    if not isinstance(part, str):
        return type(part)(_shifted_decimal(Decimal(str(part)), share))
    match = context.rng.choice(list(_WRITTEN.finditer(part)))
    # The sign is not part of the match, so the digits must not go below zero.
    old = Decimal(match.group())
    new = f"{_shifted_decimal(old, share if old else abs(share)).copy_abs():f}"
    if match.group().startswith("0"):
        new = new.zfill(len(match.group()))
    return part[: match.start()] + new + part[match.end() :]


def _shifted(units: int, share: float) -> int:
    if share == 0:
        return units
    numerator, denominator = abs(share).as_integer_ratio()
    change = max(1, (2 * abs(units) * numerator + denominator) // (2 * denominator))
    # Zero can only grow: a negative count would be easy to catch.
    return units + change if (share > 0) == (units > 0) or units == 0 else units - change


def _shifted_decimal(number: Decimal, share: float) -> Decimal:
    negative, digits, exponent = number.as_tuple()
    units = int("".join(map(str, digits)))
    return Decimal(f"{_shifted(-units if negative else units, share)}e{exponent}")
