"""The parts in which two values differ, and which of those differ by themselves."""

import re
import time
from collections.abc import Iterator
from datetime import UTC, date, datetime
from itertools import islice
from typing import Any

from harness_lab.compare.changes import text_key
from harness_lab.values.compare import Difference
from harness_lab.values.differences import differences
from harness_lab.values.parts import embedded_json, part_at
from harness_lab.values.paths import Path
from harness_lab.values.secrets import REDACTED, without_secrets

_MOST_PARTS = 200
_DAY = 86_400
_QUARTER_HOUR = 900
_CALL_ID_KEYS = frozenset({"tool_call_id", "call_id", "tool_use_id"})
_MEASURED = re.compile(
    r"latency|elapsed|duration|took|timestamp|nonce|fingerprint|(^|_)(ms|ns|usage|created)$"
    r"|(request|trace|span|run|session|response|correlation)_?id",
    re.IGNORECASE,
)
_STAMPED = re.compile(r"(_at|At|^at|^ts|time|Time)$")
_MOMENT = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?"
_TOKEN = re.compile(rf"({_MOMENT}|\d+\.\d+|[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*)")
_GENERATED = re.compile(
    r"(?:\w+[-_])?(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-fA-F]{8,}"
    r"|(?=\w*\d)(?=\w*[A-Za-z])[A-Za-z0-9]{16,})|0x[0-9a-f]+|(?:call|toolu|msg|resp)_\w+"
)
_ID = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w-]{4,}")
_EPOCH = re.compile(r"(1\d{9})(?:\d{3}){0,3}(?:\.\d+)?")


def changed_parts(old: Any, new: Any, ignored: frozenset[str]) -> list[Difference]:
    """A list in another order is one difference. The ids of tool calls are none."""
    if old is new or (old == new and (isinstance(old, str) or repr(old) == repr(new))):
        return []
    found = (d for d in differences(old, new) if ignored.isdisjoint(d.path) and _counts(d))
    parts = list(_with_whole_lists(old, new, islice(found, _MOST_PARTS)))
    if not parts and not ignored and _written_otherwise(old, new):
        return [Difference((), old, new)]
    return parts


def _written_otherwise(old: Any, new: Any) -> bool:
    return isinstance(old, str) and isinstance(new, str) and ("\\u" in old) != ("\\u" in new)


def _counts(difference: Difference) -> bool:
    path, old, new = difference
    if not (isinstance(old, str) and isinstance(new, str) and old and new):
        return True
    if path and (path[-1] in _CALL_ID_KEYS or (path[-1] == "id" and _is_of_a_call(path))):
        return False
    # A log is read as it stands, while a stored trace was redacted.
    if REDACTED in old or REDACTED in new:
        return REDACTED not in (old, new) and without_secrets(old) != without_secrets(new)
    return True


def _is_of_a_call(path: Path) -> bool:
    return path[-3:-2] == ("tool_calls",)


def _with_whole_lists(old: Any, new: Any, found: Iterator[Difference]) -> Iterator[Difference]:
    shuffled: dict[Path, bool] = {}
    for difference in found:
        for length, key in enumerate(difference.path):
            outer = difference.path[:length]
            if isinstance(key, int) and outer not in shuffled:
                whole = _as_shuffled(old, new, outer)
                shuffled[outer] = whole is not None
                if whole is not None:
                    yield whole
            if shuffled.get(outer):
                break
        else:
            yield difference


def _as_shuffled(old: Any, new: Any, path: Path) -> Difference | None:
    try:
        left, right = (embedded_json(p := part_at(side, path)) or p for side in (old, new))
    except LookupError:
        return None
    if not (isinstance(left, list) and isinstance(right, list)) or len(left) != len(right):
        return None
    alike = sorted(map(text_key, left)) == sorted(map(text_key, right))
    return Difference(path, left, right) if alike else None


def is_clock(difference: Difference) -> bool:
    """Whether only a reading of the clock moved on, which repeats of a case may not show."""
    pairs = _tokens_changed(difference)
    return bool(pairs) and all(_is_now(old, new) for old, new in pairs)


def looks_generated(difference: Difference, known: frozenset[str]) -> bool:
    """Whether it looks like a fresh id, a time or a measurement.

    `known` has the words that the good run was given: an id among those was not made up.
    """
    path, old, new = difference
    if type(old) is not type(new) or not isinstance(old, str | int | float) or "" in (old, new):
        return False
    names = [key for key in path if isinstance(key, str)]
    if isinstance(old, bool):
        return False
    if "usage" in names or (names and _MEASURED.search(names[-1])):
        return True
    if names and _STAMPED.search(names[-1]) and not isinstance(old, str):
        return True
    pairs = _tokens_changed(difference)
    return bool(pairs) and all(_is_fresh(one, other, known) for one, other in pairs)


def _tokens_changed(difference: Difference) -> list[tuple[str, str]]:
    """Empty unless the two are the same text around other tokens."""
    _, old, new = difference
    if type(old) is not type(new) or not isinstance(old, str | int | float):
        return []
    left, right = _TOKEN.split(str(old)), _TOKEN.split(str(new))
    if left[::2] != right[::2]:
        return []
    return [pair for pair in zip(left[1::2], right[1::2], strict=True) if pair[0] != pair[1]]


def _is_fresh(old: str, new: str, known: frozenset[str]) -> bool:
    before, after = _seconds(old), _seconds(new)
    if before is not None and after is not None:
        # A shift by whole quarters of an hour is a time zone or another booking.
        is_odd = (after - before) % _QUARTER_HOUR != 0
        return _is_now(old, new) or (is_odd and _has_seconds(old, new))
    if set(re.findall(r"\w+", old.lower())) <= known:
        return False
    if _GENERATED.fullmatch(old) and _GENERATED.fullmatch(new):
        return not (old + new).isdigit() or len(old) == len(new)
    return bool(_ID.fullmatch(old) and _ID.fullmatch(new)) and old[0] == new[0]


def _has_seconds(*moments: str) -> bool:
    return any((_seconds(moment) or 0) % 60 for moment in moments)


def _is_now(old: str, new: str) -> bool:
    before, after = _seconds(old), _seconds(new)
    if before is None or after is None or after < before:
        return False
    if new in (date.today().isoformat(), datetime.now(UTC).date().isoformat()):
        return True
    has_time_of_day = ":" in new or "-" not in new
    return has_time_of_day and abs(after - time.time()) < _DAY


def is_epoch(number: float) -> bool:
    """Whether a number could be a recent time since 1970, in seconds or a fraction of them."""
    return _EPOCH.fullmatch(str(number)) is not None


def _seconds(token: str) -> float | None:
    if epoch := _EPOCH.fullmatch(token):
        return float(epoch[1])
    try:
        return datetime.fromisoformat(token).timestamp() if token[4:5] == "-" else None
    except (ValueError, OverflowError):
        return None
