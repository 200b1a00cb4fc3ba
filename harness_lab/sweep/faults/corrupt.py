"""Operators of class `corrupt` on any value: the same types and keys, the wrong content."""

import html
import math
import re
from decimal import Decimal
from enum import Enum
from functools import partial
from typing import Any

from harness_lab.core.values.compare import same
from harness_lab.core.values.parts import children_of, replace_part
from harness_lab.sweep.faults.malformed import cut_short
from harness_lab.sweep.faults.model import Example, FaultContext, Operator
from harness_lab.sweep.faults.shapes import (
    DEEPEST,
    has_shape_of,
    is_sequence,
    is_structured,
    is_text,
    through_json,
)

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


ERROR_TEXTS = (
    "Error: request timed out",
    "Rate limit reached. Please try again later.",
    "502 Bad Gateway",
    "An error occurred while processing the request.",
    "Connection reset by peer",
)
_LARGEST_EXACT = 2**53
_LARGEST_DOUBLE = 10**308
_SHORTEST_ABBREVIATED = 12


def _change_choice(part: Any, context: FaultContext) -> Any:
    if isinstance(part, bool):
        return not part
    others = [member for member in type(part) if member is not part]
    return context.rng.choice(others) if others else part


def _cut_then_repair(part: Any, context: FaultContext, depth: int = 0) -> Any:
    """What closing the brackets of cut JSON leaves, for a cut that loses no key."""
    if type(part) is str:
        return cut_short(part, context) if len(part) > 1 else part
    if type(part) in (int, float):
        return _cut_number(part, context)
    children = children_of(part)
    if not children or depth >= DEEPEST:
        return part
    if type(part) is list:
        children = children[: context.rng.randint(1, len(part))]
        part = part[: len(children)] if len(children) < len(part) else part
    key, last = children[-1]
    cut = through_json(partial(_cut_then_repair, depth=depth + 1))(last, context)
    return part if cut is last else replace_part(part, (key,), cut)


def _cut_number(number: float, context: FaultContext) -> float:
    text = str(number)
    # A float keeps one decimal, or it would come back as an integer.
    shortest = text.find(".") + 2 if isinstance(number, float) else 1 + (number < 0)
    if shortest >= len(text) or not text.lstrip("-").replace(".", "").isdecimal():
        return number
    return type(number)(text[: context.rng.randint(shortest, len(text) - 1)])


def _mask(text: str, context: FaultContext) -> str:
    return f"{text[:5]}...{text[-2:]}" if len(text) >= _SHORTEST_ABBREVIATED else "*" * len(text)


def _stale_output(output: Any, context: FaultContext) -> Any:
    """A cache that never expires. The first output, not the last, so that a re-run repeats it."""
    earlier = (snapshot.restore() for snapshot in context.earlier)
    return next((old for old in earlier if has_shape_of(output, old)), output)


def _input_passed_through(output: Any, context: FaultContext) -> Any:
    if is_sequence(output) and not output:
        return output
    inputs = (*context.args, *context.kwargs.values())
    alike = (given for given in inputs if has_shape_of(output, given) and not same(output, given))
    return next(alike, output)


OPERATORS = (
    Operator(
        "change_number",
        "corrupt",
        change_number,
        "Changes one number, also one written in text",
        holds_number,
        example=Example({"price": 19.99}),
        has_magnitude=True,
    ),
    Operator(
        "change_choice",
        "corrupt",
        _change_choice,
        "Flips a boolean, or picks another member of an enum",
        lambda part: isinstance(part, bool | Enum),
        example=Example({"refundable": False}),
    ),
    Operator(
        "cut_then_repair_json",
        "corrupt",
        through_json(_cut_then_repair),
        "Cuts JSON short and closes its brackets",
        is_structured,
        example=Example('{"path": "a.txt", "text": "first line, second line"}'),
    ),
    Operator(
        "integer_through_double",
        "corrupt",
        lambda part, _: int(float(part)),
        "Rounds an integer above 2^53 as a double does",
        lambda part: type(part) is int and _LARGEST_EXACT < abs(part) < _LARGEST_DOUBLE,
        example=Example({"id": 9007199254740993}),
    ),
    Operator(
        "html_escape",
        "corrupt",
        lambda part, _: html.escape(part),
        "Escapes one string for HTML",
        lambda part: is_text(part) and html.escape(part) != part,
        example=Example({"query": "R&D < 5"}),
    ),
    Operator(
        "mask_string",
        "corrupt",
        _mask,
        "Masks one string as if it were a secret",
        is_text,
        example=Example({"account": "PT50000201231234"}),
    ),
    Operator(
        "error_text_as_data",
        "corrupt",
        lambda _, context: context.rng.choice(ERROR_TEXTS),
        "Puts an error message where one string should be",
        is_text,
        example=Example({"forecast": "sunny"}),
    ),
    Operator(
        "stale_output",
        "corrupt",
        _stale_output,
        "Returns what the step first returned in this run",
        example=Example({"stock": 3}, earlier=({"stock": 4},)),
        whole=True,
        remembers=True,
    ),
    Operator(
        "input_passed_through",
        "corrupt",
        _input_passed_through,
        "Returns an argument that has the output's shape",
        example=Example("Mail <EMAIL_1>", args=("Mail ana@example.com",)),
        whole=True,
        reads_input=True,
    ),
)
