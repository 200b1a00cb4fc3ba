"""Every difference between two pieces of JSON data, for people to read."""

import json
from bisect import bisect
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from harness_lab.core.values.compare import ABSENT, Difference, same
from harness_lab.core.values.describe import brief
from harness_lab.core.values.parts import embedded_json
from harness_lab.core.values.paths import Path, format_path
from harness_lab.core.values.personal import safe_cut
from harness_lab.core.values.plain import comparable_forms
from harness_lab.recorder.secrets.redacting import is_secret_header, without_secrets

_DEEPEST = 128
_MOST_CHANGES = 8
CHANGE_WIDTH = 160


class FieldChange(NamedTuple):
    """A difference as text."""

    path: str
    expected: str
    actual: str


def differences(left: Any, right: Any, path: Path = ()) -> Iterator[Difference]:
    """Looks inside JSON held in strings. An item taken out of a list is one difference."""
    left, right = comparable_forms(left, right)
    inner_left, inner_right = embedded_json(left), embedded_json(right)
    if inner_left is not None and inner_right is not None:
        left, right = inner_left, inner_right
    if len(path) >= _DEEPEST:
        if left != right:
            yield Difference(path, left, right)
    elif isinstance(left, dict) and isinstance(right, dict):
        for key in {**left, **right}:
            yield from differences(left.get(key, ABSENT), right.get(key, ABSENT), (*path, key))
    elif isinstance(left, list) and isinstance(right, list) and not is_secret_header(left):
        for position, old, new in _aligned(left, right):
            yield from differences(old, new, (*path, position))
    elif not same(left, right):
        yield Difference(path, left, right)


def _aligned(left: list[Any], right: list[Any]) -> Iterator[tuple[int, Any, Any]]:
    """Pairs of items that may differ. One that is gone has its position in `left`."""
    if len(left) == len(right):
        blocks = [("replace", 0, len(left), 0, len(right))]
    else:
        a, b = ([json.dumps(item, sort_keys=True) for item in side] for side in (left, right))
        blocks = [*SequenceMatcher(a=a, b=b).get_opcodes()]
    for kind, old_start, old_stop, new_start, new_stop in blocks:
        if kind != "equal":
            pairs = zip_longest(
                left[old_start:old_stop], right[new_start:new_stop], fillvalue=ABSENT
            )
            for offset, (old, new) in enumerate(pairs):
                yield (old_start if new is ABSENT else new_start) + offset, old, new


def shared_opening(left: str, right: str) -> int:
    """How many characters the two begin with alike."""
    lengths = range(1, min(len(left), len(right)) + 1)
    return bisect(lengths, False, key=lambda length: not right.startswith(left[:length]))


def both_sides(difference: Difference, width: int) -> tuple[str, str]:
    """The two values in brief. Long texts are shown from shortly before they part."""
    left, right = difference.sides
    if isinstance(left, str) and isinstance(right, str):
        left, right = without_secrets(left), without_secrets(right)
        if (shared := shared_opening(left, right)) > width // 2:
            start = min(safe_cut(text, shared - width // 4) for text in (left, right))
            left, right = (f"...{text[start:]}" for text in (left, right))
    return brief(left, width), brief(right, width)


def first_changes(found: Iterable[Difference]) -> tuple[FieldChange, ...]:
    changes = (FieldChange(format_path(d.path), *both_sides(d, CHANGE_WIDTH)) for d in found)
    return tuple(islice(changes, _MOST_CHANGES))
