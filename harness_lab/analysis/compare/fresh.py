"""Tells a fresh id, a time or a measurement from a value that should not have changed."""

import re
import time
from collections.abc import Callable
from datetime import UTC, date, datetime

from harness_lab.core.values.compare import Difference
from harness_lab.core.values.differences import shared_opening
from harness_lab.core.values.moments import EPOCH, ISO_MOMENT, UUID

_FEWEST_RANDOM_DIGITS = 12
_DAY = 86_400
_QUARTER_HOUR = 900
_MEASURED = re.compile(
    r"latency|elapsed|duration|took|timestamp|nonce|fingerprint|(^|_)(ms|ns|usage|created)$"
    r"|(request|trace|span|run|session|response|correlation)_?id",
    re.IGNORECASE,
)
_STAMPED = re.compile(r"(_at|At|^at|^ts|time|Time)$")
_TOKEN = re.compile(rf"({ISO_MOMENT}|\d+\.\d+|[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*)")
_GENERATED = re.compile(
    rf"(?:\w+[-_])?(?:{UUID}|[0-9a-fA-F]{{8,}}"
    r"|(?=\w*\d)(?=\w*[A-Za-z])[A-Za-z0-9]{16,})|0x[0-9a-f]+|(?:call|toolu|msg|resp)_\w+"
)
_ID = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w-]{4,}")
_RANDOM_TAIL = re.compile(r"[0-9a-f]{5,}")
_OF_A_MESSAGE = re.compile(r"(?:call|toolu|msg|resp)_\w+")
_MAKES = re.compile(
    r"(?:^|[^A-Za-z])(?:create|new|make|open|add|insert|submit|send|start|book|generate)(?![a-z])"
)


def is_clock(difference: Difference) -> bool:
    """Whether only a reading of the clock moved on, which repeats of a case may not show."""
    pairs = tokens_changed(difference)
    return bool(pairs) and all(_is_now(old, new) for old, new in pairs)


def looks_generated(difference: Difference, known: frozenset[str], *, short_ids: bool) -> bool:
    """Whether it looks like a fresh id, a time or a measurement.

    `known` has the words that the good run was given: an id among those was not made up.
    `short_ids` admits those such as `ORD-17`, which could as well be somebody else's.
    """
    _, old, new = difference
    if type(old) is not type(new) or not isinstance(old, str | int | float) or "" in (old, new):
        return False
    if isinstance(old, bool):
        return False
    if _is_measured(difference):
        return True
    pairs = tokens_changed(difference)
    return bool(pairs) and all(_is_fresh(one, other, known, short_ids) for one, other in pairs)


def tokens_changed(difference: Difference) -> list[tuple[str, str]]:
    """Empty unless the two are the same text around other tokens."""
    _, old, new = difference
    if type(old) is not type(new) or not isinstance(old, str | int | float):
        return []
    left, right = _TOKEN.split(str(old)), _TOKEN.split(str(new))
    if left[::2] != right[::2]:
        return []
    return [pair for pair in zip(left[1::2], right[1::2], strict=True) if pair[0] != pair[1]]


def _is_fresh(old: str, new: str, known: frozenset[str], short_ids: bool) -> bool:
    before, after = _seconds(old), _seconds(new)
    if before is not None and after is not None:
        # A shift by whole quarters of an hour is a time zone or another booking.
        is_odd = (after - before) % _QUARTER_HOUR != 0
        return _is_now(old, new) or (is_odd and _has_seconds(old, new))
    if set(re.findall(r"\w+", old.lower())) <= known:
        return False
    if not short_ids:
        return _look_random(old, new)
    if _GENERATED.fullmatch(old) and _GENERATED.fullmatch(new):
        return not (old + new).isdigit() or len(old) == len(new)
    return bool(_ID.fullmatch(old) and _ID.fullmatch(new)) and old[0] == new[0]


def _look_random(old: str, new: str) -> bool:
    """Serial numbers do not: they differ only in digits, or only at the end."""
    if _OF_A_MESSAGE.fullmatch(old) and _OF_A_MESSAGE.fullmatch(new):
        return True
    shared = shared_opening(old, new)
    tails = old[shared:], new[shared:]
    if "".join(tails).isdigit():
        return min(map(len, tails)) >= _FEWEST_RANDOM_DIGITS
    is_long = all(map(_GENERATED.fullmatch, (old, new))) and min(map(len, tails)) > 3
    return is_long or (len(old) == len(new) and all(map(_RANDOM_TAIL.fullmatch, tails)))


def makes_things(step: str | None) -> bool:
    """Whether its name says so, as that of `create_ticket` does."""
    return step is not None and _MAKES.search(step) is not None


def is_known_id(difference: Difference, good_ids: Callable[[], frozenset[str]]) -> bool:
    """Whether the new value has an id that a good run had elsewhere, as no fresh id can."""
    if _is_measured(difference):
        return False
    ids = (new for _, new in tokens_changed(difference) if not _OF_A_MESSAGE.fullmatch(new))
    return any(_seconds(new) is None and new in good_ids() for new in ids)


def _is_measured(difference: Difference) -> bool:
    names = [key for key in difference.path if isinstance(key, str)]
    if "usage" in names or (names and _MEASURED.search(names[-1])):
        return True
    return bool(names and _STAMPED.search(names[-1])) and not isinstance(difference.left, str)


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


def _seconds(token: str) -> float | None:
    if epoch := EPOCH.fullmatch(token):
        return float(epoch[1])
    try:
        return datetime.fromisoformat(token).timestamp() if token[4:5] == "-" else None
    except (ValueError, OverflowError):
        return None
