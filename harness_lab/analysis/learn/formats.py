"""What the strings and numbers of a field look like, as keywords of JSON Schema."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

from harness_lab.analysis.learn.holdout import fit_with_holdout
from harness_lab.analysis.learn.names import is_expression, is_identifier, is_token
from harness_lab.core.values.moments import is_moment

# How many independent cases each kind of claim needs.
FOR_FORMAT = 5
FOR_CHOICES = 15
FOR_RANGE = 8
FOR_BAND = 7

_MOST_CHOICES = 6
_FEWEST_NUMBERS = 12
_WIDEST_BAND = 10
_MOST_LAYOUTS = 4
_FEWEST_DISTINCT = 4
_FOR_FIXED_LETTERS = 20
_NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"
_RUN = re.compile(r"[a-z]+(?:_[a-z]+)*|[A-Z]+|[0-9]+|.", re.DOTALL)
_SPECIAL = re.compile(r"([\\^$.|?*+()\[\]{}])")

Texts = Mapping[int, set[str]]


def choices_of(texts: Texts) -> list[str] | None:
    """A closed set: few values, none of them rare, none of them an id or a date.

    One value alone is as likely a setting of the machine, or a habit of the model.
    """
    seen_in = Counter(text for task in texts.values() for text in task)
    if len(texts) < FOR_CHOICES:
        return None
    if not 1 < len(seen_in) <= _MOST_CHOICES or min(seen_in.values()) < max(3, len(texts) / 5):
        return None
    if any(len(text) > 60 or re.search(r"\d", text) for text in seen_in):
        return None
    return fit_with_holdout(texts, lambda seen: sorted(set(seen)), list.__contains__)


def pattern_of(texts: Texts) -> str | None:
    """The tightest format that holds on held-back cases. Words and prose have none."""
    distinct = set().union(*texts.values())
    if len(texts) < FOR_FORMAT or len(distinct) < _FEWEST_DISTINCT:
        return None
    if not all(text.isascii() and 0 < len(text) <= 80 and " " not in text for text in distinct):
        return None
    if any(map(is_expression, distinct)):
        return None
    if all(re.search(_NUMBER, text) for text in distinct) and not all(map(str.isdigit, distinct)):
        return (
            _NUMBER.replace(r"(\.\d+)?", r"\.\d+") if all("." in t for t in distinct) else _NUMBER
        )
    has_digits = sum(map(is_token, distinct)) > len(distinct) / 2
    if not (has_digits or all(map(str.isupper, distinct))):
        return None
    for fit in (partial(_layouts, exact=True), _alphabet, partial(_layouts, exact=False)):
        if pattern := fit_with_holdout(texts, fit, re.search):
            return pattern
    return None


@lru_cache(maxsize=16384)
def _runs_of(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    runs = tuple(_RUN.findall(text))
    return tuple(map(_class_of, runs)), runs


def _class_of(run: str) -> str:
    if run[0].isalnum():
        return r"\d" if run.isdigit() else "[a-z_]" if run.islower() else "[A-Z]"
    return _SPECIAL.sub(r"\\\1", run)


def _layouts(texts: list[str], *, exact: bool) -> str | None:
    """Runs of letters and of digits, in one of a few arrangements."""
    layouts: dict[tuple[str, ...], set[tuple[str, ...]]] = defaultdict(set)
    for text in set(texts):
        classes, runs = _runs_of(text)
        layouts[classes].add(runs)
    if len(layouts) > _MOST_LAYOUTS:
        return None
    written = sorted(_written(classes, rows, exact) for classes, rows in layouts.items())
    return f"^{written[0]}$" if len(written) == 1 else f"^({'|'.join(written)})$"


def _written(classes: tuple[str, ...], rows: set[tuple[str, ...]], exact: bool) -> str:
    is_date = all(is_moment("".join(row)) for row in rows)
    pieces = []
    for kind, runs in zip(classes, map(set, zip(*rows, strict=True)), strict=True):
        first = min(runs)
        width = len(first) if exact and all(len(run) == len(first) for run in runs) else None
        if not first[0].isalnum():
            pieces.append(kind)
        elif first.isdigit():
            pieces.append(f"{kind}{{{width}}}" if width and (is_date or _padded(runs)) else r"\d+")
        elif exact and len(runs) == 1 and len(rows) >= _FOR_FIXED_LETTERS:
            pieces.append(first)
        else:
            pieces.append(f"{kind}{{{width}}}" if width and first.isupper() else f"{kind}+")
    return "".join(pieces)


def _padded(numbers: set[str]) -> bool:
    """A counter outgrows its width. Leading zeros, or a long and scattered number, do not."""
    if any(len(number) > 1 and number.startswith("0") for number in numbers):
        return True
    return len(min(numbers)) >= 4 and len({number[0] for number in numbers}) > 1


def _alphabet(texts: list[str]) -> str | None:
    """Letters and digits in any order, at one length, after a prefix that all share."""
    prefixes = {re.sub(r"[A-Za-z0-9]*$", "", text) for text in texts}
    lengths = set(map(len, texts))
    if len(prefixes) > 1 or len(lengths) > 1 or not any(map(is_identifier, texts)):
        return None
    if len({_runs_of(text)[0] for text in texts}) < 3:
        return None
    prefix = prefixes.pop()
    letters = "A-Za-z" if any(re.search("[a-z]", text[len(prefix) :]) for text in texts) else "A-Z"
    start = _SPECIAL.sub(r"\\\1", prefix)
    return f"^{start}[{letters}0-9]{{{lengths.pop() - len(prefix)}}}$"


def band_of(numbers: Mapping[int, list[float]]) -> dict[str, Any]:
    """Bounds for positive numbers that crowd against their extremes, as a tariff's prices do.

    The margin is twice the spread of the most extreme cases, so a long tail gets a wide one.
    """
    lows = sorted({min(task) for task in numbers.values()})
    highs = sorted({max(task) for task in numbers.values()}, reverse=True)
    if min(len(lows), len(highs)) < FOR_BAND or lows[0] <= 0 or _counts_up(numbers):
        return {}
    # Across orders of magnitude, the top is only the dearest thing that happened to come up.
    if highs[0] > _WIDEST_BAND * lows[0]:
        return {}
    floor = min(lows[0] - 2 * (lows[FOR_BAND - 1] - lows[0]), 0.7 * lows[0])
    ceiling = max(highs[0] + 2 * (highs[0] - highs[FOR_BAND - 1]), 1.3 * highs[0])
    bounds = {"minimum": float(f"{floor:.3g}"), "maximum": float(f"{ceiling:.3g}")}
    return {keyword: bound for keyword, bound in bounds.items() if 0 < bound < 1e9}


def _counts_up(numbers: Mapping[int, list[float]]) -> bool:
    peaks = [max(numbers[task]) for task in sorted(numbers)]
    return sum(later > earlier for earlier, later in pairwise(peaks)) > 0.8 * len(peaks)


def range_of(numbers: Mapping[int, list[float]]) -> dict[str, Any]:
    """A sign, and a ceiling far above all that was seen."""
    distinct = {number for task in numbers.values() for number in task}
    if len(numbers) < FOR_RANGE or min(distinct) < 0:
        return {}
    # A count that goes down to one or two will reach zero.
    is_above = min(distinct) > 0 and not distinct & {1, 2}
    never_zero = is_above and len(distinct) >= 5 * _FEWEST_NUMBERS
    bounds: dict[str, Any] = {"exclusiveMinimum" if never_zero else "minimum": 0}
    if len(distinct) >= _FEWEST_NUMBERS and not _counts_up(numbers):
        top = fit_with_holdout(numbers, max, lambda top, number: number <= 1.5 * top)
        if top and top < 1e15:
            bounds["maximum"] = math.ceil(float(f"{4 * top:.2g}"))
    return bounds
