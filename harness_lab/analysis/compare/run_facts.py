"""Tells an edit that only shows when and where the two runs took place."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

from dateutil import parser

from harness_lab.analysis.compare.edits import LOOPBACK, Edit, Facts, is_number
from harness_lab.core.records.recorded import RunFacts
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.moments import EPOCH, MOMENT_TOKEN

_MOMENT = re.compile(MOMENT_TOKEN)
_LOOPBACK = re.compile(LOOPBACK)
_FIELDS = ("year", "month", "day", "hour", "minute", "second")
_SLACK = 2.0
_DAY = 86_400


def is_fact_of_the_run(edit: Edit, facts: Facts) -> bool:
    """The old value must be that of the good run, and the new one that of the new run."""
    if not edit.is_swap:
        return False
    if _LOOPBACK.fullmatch(edit.old) and _LOOPBACK.fullmatch(edit.new):
        return True
    before, now = facts
    if before is None or now is None:
        return False
    if (edit.old, edit.new) in ((before.folder, now.folder), (before.host, now.host)):
        return True
    if _is_temporary(edit.old, before) and _is_temporary(edit.new, now):
        return True
    return _is_clock(edit, before, now)


def _is_temporary(token: str, facts: RunFacts) -> bool:
    return bool(facts.temp) and token.startswith(f"{str(facts.temp).rstrip('/')}/")


def _is_clock(edit: Edit, before: RunFacts, now: RunFacts) -> bool:
    """Both are read in one way, so that another time zone or notation is a difference."""
    if (epochs := _epochs(edit)) is not None:
        return _is_during(epochs[0], before) and _is_during(epochs[1], now)
    if _notation(edit.old) != _notation(edit.new):
        return False
    for old, new in zip(_readings(edit.old), _readings(edit.new), strict=False):
        for offsets in ((before.utc_offset, now.utc_offset), (0, 0)):
            if old and new and _shows(old, before, offsets[0]) and _shows(new, now, offsets[1]):
                return True
        if old and new and _moved_with_the_clock(old, new, before, now):
            return True
    return False


def _epochs(edit: Edit) -> tuple[float, float] | None:
    old, new = EPOCH.fullmatch(edit.old), EPOCH.fullmatch(edit.new)
    is_one_unit = len(edit.old.partition(".")[0]) == len(edit.new.partition(".")[0])
    if not (old and new and is_one_unit):
        return None
    per_second = 10 ** (len(edit.old.partition(".")[0]) - len(old[1]))
    return float(edit.old) / per_second, float(edit.new) / per_second


def _is_during(seconds: float, facts: RunFacts) -> bool:
    return facts.began - _SLACK <= seconds <= facts.ended + _SLACK


def _notation(token: str) -> str:
    """Python leaves out the fraction of a second where it is nought."""
    token = re.sub(r"(:\d\d)[.,]\d+|(?<=\d)(?:st|nd|rd|th)", r"\1", token)
    return re.sub(r"[A-Za-z]{2,}", "a", re.sub(r" *\d+", "0", token)).replace("-", "+")


Reading = dict[str, int]


@lru_cache(maxsize=4096)
def _readings(token: str) -> tuple[Reading | None, ...]:
    """The fields that it states, with the month first and with the day first."""
    if re.fullmatch(r"20\d{6}(?:[_T-]\d{6})?", token):
        token = re.sub("[_-]", "T", token)
    elif re.fullmatch(r"20\d\d", token):
        return ({"year": int(token)},)
    elif not _MOMENT.fullmatch(token):
        return ()
    orders = (False,) if token[:4].isdigit() else (False, True)
    return tuple(_reading(token, day_first) for day_first in orders)


def _reading(token: str, day_first: bool) -> Reading | None:
    """A field is stated if it does not depend on the default."""
    defaults = datetime(2000, 1, 1, 1, 1, 1), datetime(2004, 3, 2, 2, 2, 2)
    try:
        one, other = (parser.parse(token, default=each, dayfirst=day_first) for each in defaults)
    except (ValueError, OverflowError):
        return None
    if token.isalpha():
        return {"weekday": one.weekday()}
    stated = {
        name: getattr(one, name) for name in _FIELDS if getattr(one, name) == getattr(other, name)
    }
    if (offset := one.utcoffset()) is not None:
        stated["offset"] = int(offset.total_seconds())
    return stated


def _clocks(facts: RunFacts, offset: int, step: float) -> Iterator[datetime]:
    zone, span = timezone(timedelta(seconds=offset)), facts.ended - facts.began + 2 * _SLACK
    for at in range(min(int(span / step), 10_000) + 2):
        yield datetime.fromtimestamp(
            min(facts.began - _SLACK + at * step, facts.ended + _SLACK), zone
        )


def _shows(reading: Reading, facts: RunFacts, offset: int) -> bool:
    """Whether the clock stood so at some moment of the run."""
    offset = reading.get("offset", offset)
    if reading.keys() >= set(_FIELDS):
        return _is_during(_seconds(reading) - offset, facts)
    wanted = {name: value for name, value in reading.items() if name != "offset"}
    step = 1 if "second" in wanted else 60 if "hour" in wanted else 3600
    return any(
        all(
            value == (at.weekday() if name == "weekday" else getattr(at, name))
            for name, value in wanted.items()
        )
        for at in _clocks(facts, offset, step)
    )


def _seconds(reading: Reading) -> float:
    fields = [reading.get(name, 0) for name in _FIELDS]
    return datetime(*fields, tzinfo=UTC).timestamp()  # type: ignore[misc,arg-type]


def _moved_with_the_clock(old: Reading, new: Reading, before: RunFacts, now: RunFacts) -> bool:
    """For a date that is counted from today, as a delivery's is."""
    if not all(side.keys() >= set(_FIELDS[:3]) for side in (old, new)):
        return False
    moved = _seconds(new) - _seconds(old)
    if "hour" in old:
        least, most = now.began - before.ended - _SLACK, now.ended - before.began + _SLACK
        return "second" in old and moved % 60 != 0 and least <= moved <= most
    days = ((each.began + each.utc_offset) // _DAY for each in (before, now))
    return moved != 0 and moved == (next(days) - next(days)) * -_DAY


def moments_in(edit: Edit) -> tuple[float, float] | None:
    """In seconds, if both sides are whole moments in one notation."""
    if not edit.is_swap or _notation(edit.old) != _notation(edit.new):
        return None
    old, new = (next(iter(_readings(token)), None) for token in (edit.old, edit.new))
    if old and new and all(side.keys() >= set(_FIELDS[:3]) for side in (old, new)):
        return _seconds(old) - old.get("offset", 0), _seconds(new) - new.get("offset", 0)
    return _epochs(edit)


def may_be_a_duration(edit: Edit, calls: tuple[tuple[Call, Trace], ...]) -> bool:
    """Whether each number fits the time that its call took, in seconds or in milliseconds."""
    if not (edit.is_swap and is_number(edit.old) and is_number(edit.new)):
        return False
    spans = [_span_of(call, trace) for call, trace in calls]
    if None in spans or len(spans) != 2:
        return False
    sides = [(float(token), span or 0.0) for token, span in zip(edit[:2], spans, strict=True)]
    if "." in edit.old + edit.new and all(0 <= number <= span + 0.011 for number, span in sides):
        return True
    least = 0.0 if edit.unit.startswith("ms") or edit.old.endswith("ms") else 0.5
    return all(least * span <= number / 1000 <= span + 0.001 for number, span in sides)


def _span_of(call: Call, trace: Trace) -> float | None:
    """A part of a request has no time of its own, so it gets that of the work before it."""
    if call.recorded is None:
        return None
    if not call.stand_in:
        return call.recorded.ended - call.recorded.began
    earlier = [each for each in trace if each.started < call.started and each.recorded]
    functions = (each for each in reversed(earlier) if each.step == f"{call.step}@code")
    if (function := next(functions, None)) is not None:
        return _span_of(function, trace)
    ends = (each.recorded.ended for each in earlier if each.layer == "model" and each.recorded)
    return call.recorded.began - max(ends, default=call.recorded.began)
