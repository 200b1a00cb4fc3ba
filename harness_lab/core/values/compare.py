"""Equality as replay and scoring need it.

Unlike `==`, it tells `1`, `1.0` and `True` apart, takes NaN as equal to NaN, and allows floats a
relative error of 1e-9.
"""

import math
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import compress, count
from operator import is_not
from typing import Any, NamedTuple

from harness_lab.core.values.describe import brief
from harness_lab.core.values.parts import embedded_json, fields_of
from harness_lab.core.values.paths import Path, format_path
from harness_lab.core.values.plain import to_plain
from harness_lab.recorder.content import content_of, is_table
from harness_lab.recorder.secrets.names import REDACTED, is_credential

RELATIVE_TOLERANCE = 1e-9
_EXACT = frozenset({str, int, bool, bytes, type(None)})
_LEAVES = _EXACT | {float}
_LONG = 16


class _Entered(dict[tuple[int, int], tuple[Any, Any]]):
    """Pairs that are being compared or were found equal. Holding them keeps their ids in use."""

    # Whether some pair could not be read, such as two locks or two generators.
    unread = False


class _Absent:
    def __repr__(self) -> str:
        return "(absent)"


ABSENT = _Absent()


class Difference(NamedTuple):
    """Where two values first differ, and what each has there."""

    path: Path
    left: Any
    right: Any

    @property
    def sides(self) -> tuple[Any, Any]:
        """The values as they may be shown. Apart from its name, a key no longer looks like one."""
        name = next((key for key in reversed(self.path) if isinstance(key, str)), None)
        left, right = (REDACTED if is_credential(name, side) else side for side in self[1:])
        return left, right

    @property
    def innermost(self) -> "Difference":
        """Where two JSON texts differ, the first difference inside them."""
        left, right = embedded_json(self.left), embedded_json(self.right)
        inner = first_difference(left, right) if left is not None and right is not None else None
        return self if inner is None else inner._replace(path=self.path + inner.path).innermost

    def describe(self, left_name: str, right_name: str) -> str:
        if (inner := self.innermost) is not self:
            return inner.describe(left_name, right_name)
        one, other = map(brief, self.sides)
        return f"at {format_path(self.path)}: {left_name} {one}, {right_name} {other}"


def same(left: Any, right: Any) -> bool:
    """No difference was found. Parts that cannot be read are passed over: see `proven_same`."""
    return left is right or _differ(left, right, _Entered()) is None


def proven_same(left: Any, right: Any) -> bool:
    """Every part was read, and none differs."""
    entered = _Entered()
    return _differ(left, right, entered) is None and not entered.unread


def first_difference(left: Any, right: Any) -> Difference | None:
    return _differ(left, right, _Entered())


def _differ(left: Any, right: Any, entered: _Entered) -> Difference | None:
    if left is right:
        return None
    kind = type(left)
    if kind in _EXACT:
        equal = kind is type(right) and left == right
    elif isinstance(left, float):
        equal = isinstance(right, float) and _close(left, right)
    elif kind is type(right) or (isinstance(left, dict) and isinstance(right, dict)):
        pair = (id(left), id(right))
        if pair in entered:
            return None
        entered[pair] = left, right
        return _differ_inside(left, right, entered)
    else:
        equal = False
    return None if equal else Difference((), left, right)


def _close(left: float, right: float) -> bool:
    if left == right or math.isclose(left, right, rel_tol=RELATIVE_TOLERANCE):
        return True
    return math.isnan(left) and math.isnan(right)


def _differ_inside(left: Any, right: Any, entered: _Entered) -> Difference | None:
    if type(left) is list and _LONG < len(left) == len(right):
        return _differ_in_long_lists(left, right, entered)
    pairs = _paired_parts(left, right)
    if pairs is None:
        return _differ_as_objects(left, right, entered)
    return _differ_in_pairs(pairs, entered)


def _differ_in_long_lists(
    left: list[Any], right: list[Any], entered: _Entered
) -> Difference | None:
    """Two histories hold mostly the very same messages, which are passed over at C's speed."""
    unlike = compress(count(), map(is_not, left, right))
    return _differ_in_pairs(((at, left[at], right[at]) for at in unlike), entered)


def _differ_in_pairs(
    pairs: Iterable[tuple[Hashable, Any, Any]], entered: _Entered
) -> Difference | None:
    for key, left_part, right_part in pairs:
        if left_part is right_part:
            continue
        kind = type(left_part)
        if kind in _LEAVES and kind is type(right_part) and left_part == right_part:
            continue
        if found := _differ(left_part, right_part, entered):
            return Difference((key, *found.path), found.left, found.right)
    return None


def _paired_parts(left: Any, right: Any) -> Iterable[tuple[Hashable, Any, Any]] | None:
    if isinstance(left, (list, tuple)):
        if len(left) != len(right):
            left, right = [*left, ABSENT], [*right, ABSENT]
        return zip(range(len(left)), left, right, strict=False)
    if type(left) is dict is type(right) and left.keys() == right.keys():
        return zip(left, left.values(), map(right.get, left), strict=False)
    left_fields, right_fields = _state_of(left), _state_of(right)
    if left_fields is None or right_fields is None:
        return None
    return [
        (key, left_fields.get(key, ABSENT), right_fields.get(key, ABSENT))
        for key in {**left_fields, **right_fields}
    ]


def _state_of(value: Any) -> Mapping[Any, Any] | None:
    """None for a value that has an equality of its own, or that cannot be read."""
    if (fields := fields_of(value)) is not None:
        return fields
    if isinstance(value, set | frozenset):
        return {"items": sorted(value, key=lambda item: repr(to_plain(item)))}
    if hasattr(type(value), "tolist") and not is_table(value):
        return {"array": value.tolist(), "shape": getattr(value, "shape", None)}
    # Compared by identity, a copy would never equal its original.
    if is_table(value) or isinstance(value, deque) or _has_no_equality(value):
        return content_of(value)
    return None


def _has_no_equality(value: Any) -> bool:
    return type(value).__eq__ is object.__eq__  # type: ignore[comparison-overlap]


def _differ_as_objects(left: Any, right: Any, entered: _Entered) -> Difference | None:
    if callable(left) or not _has_no_equality(left):
        with suppress(Exception):
            return None if left == right else Difference((), left, right)
    contents = content_of(left), content_of(right)
    if None not in contents:
        return _differ(*contents, entered)
    # A library's client cannot be copied, but the settings in which two differ can be read.
    entered.unread = True
    if isinstance(left, Iterator) or not hasattr(left, "__dict__"):
        return None
    return _differ(vars(left), vars(right), entered)
