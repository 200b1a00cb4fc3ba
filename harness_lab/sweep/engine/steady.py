"""What stays the same in an answer whose wording varies, and so can still be found wrong.

Clean runs follow each other so quickly that a clock in the answer can look steady, and then tick
during the trials. A date or a number is the clock only if it tells the time at which it was made.
"""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from harness_lab.checks.rules.requests import arguments_of
from harness_lab.core.records.run import Run
from harness_lab.core.values.compare import same
from harness_lab.core.values.facts import facts_in
from harness_lab.core.values.moments import DATE
from harness_lab.core.values.parts import fields_of
from harness_lab.core.values.paths import Path
from harness_lab.core.values.plain import to_plain

_READING = re.compile(
    rf"(?P<moment>{DATE}[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)"
    r"|(?<![\d:])(?P<of_day>\d\d:\d\d:\d\d)(?:\.\d+)?"
    r"|(?<![\d.])(?P<epoch>\d{10})(?:\d{3}|\.\d+)?(?!\d)"
)
# A clock that shows no seconds is up to this far behind.
_COARSEST = 60
_MARK = "<clock>"


class Clock:
    """Knows the times from when it was made until now."""

    def __init__(self) -> None:
        self._start = time.time()

    def shows_in(self, value: Any) -> bool:
        return any(map(self._is_present, _READING.finditer(str(to_plain(value)))))

    def removed_from(self, value: Any) -> Any:
        """The value itself if it does not tell the time, and else plain data that does not."""
        return self._masked(to_plain(value)) if self.shows_in(value) else value

    def _masked(self, part: Any) -> Any:
        if isinstance(part, dict):
            return {self._masked(key): self._masked(value) for key, value in part.items()}
        if isinstance(part, list):
            return list(map(self._masked, part))
        text = str(part)
        masked = _READING.sub(lambda found: _MARK if self._is_present(found) else found[0], text)
        return part if masked == text else masked

    def _is_present(self, found: re.Match[str]) -> bool:
        now = time.time()
        return any(self._start - _COARSEST <= meant <= now for meant in _times_meant_by(found))


def _times_meant_by(found: re.Match[str]) -> list[float]:
    """A time with no zone may be local or UTC."""
    if found["epoch"]:
        return [float(found["epoch"])]
    times = []
    for zone in (None, UTC):
        text = found["moment"] or f"{datetime.now(zone).date()}T{found['of_day']}"
        with suppress(ValueError, OverflowError, OSError):
            moment = datetime.fromisoformat(text)
            times.append(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())
    return times


_DEEPEST = 8
_TOKEN = re.compile(r"\w+(?:[-.:+]+\w+)*")

# Something that a run shows, by its kind and its place.
Marks = dict[tuple[str, Any], Any]


class _Wording(NamedTuple):
    words: Counter[str]
    tokens: int

    def holds_in(self, other: "_Wording") -> bool:
        """A fresh id may happen to be all letters, so the other may have a word in its place."""
        return self.tokens == other.tokens and self.words <= other.words


def _wording_of(answer: Any) -> _Wording:
    tokens = _TOKEN.findall(str(to_plain(answer)).replace("\\n", " "))
    return _Wording(Counter(filter(str.isalpha, tokens)), len(tokens))


class Steady:
    """What all the clean runs of a case agree on: tool calls, fields, ids, numbers and words.

    It is false where they agree on none.
    """

    def __init__(self, clean: Sequence[tuple[Run, Any]], clock: Clock) -> None:
        self._clock = clock
        clean = [(run, clock.removed_from(answer)) for run, answer in clean]
        first, *others = (_marks_of(run, answer, clock) for run, answer in clean)
        self._agreed = {
            key: mark
            for key, mark in first.items()
            if all(key in other and same(mark, other[key]) for other in others)
        }
        # An answer may hold a fresh id or number beside those that it always has.
        self._always = frozenset.intersection(*(facts_in(answer).together for _, answer in clean))
        # Where only values such as an id vary, the words around them are as steady as any.
        wording, *other_wordings = (_wording_of(answer) for _, answer in clean)
        self._wording = (
            wording if wording.words and all(w == wording for w in other_wordings) else None
        )

    def __bool__(self) -> bool:
        return bool(self._always or self._wording) or any(
            kind == "field" or mark for (kind, _), mark in self._agreed.items()
        )

    def holds_in(self, run: Run, answer: Any) -> bool:
        """Whether this run has all that the clean runs agree on."""
        answer = self._clock.removed_from(answer)
        if self._wording and not self._wording.holds_in(_wording_of(answer)):
            return False
        marks = _marks_of(run, answer, self._clock)
        return self._always <= facts_in(answer).together and all(
            key in marks and same(mark, marks[key]) for key, mark in self._agreed.items()
        )


def _marks_of(run: Run, answer: Any, clock: Clock) -> Marks:
    calls = [call for call in run.trace.of_layer("tool") if call.succeeded]
    facts = facts_in(answer)
    marks: Marks = {
        ("tools", None): Counter(call.step for call in calls),
        ("ids", None): facts.ids,
        ("numbers", None): facts.numbers,
    }
    for call in calls:
        asked = None if clock.shows_in(call.inputs.read()) else arguments_of(call)
        marks.setdefault(("arguments", call.step), Counter())[asked] += 1
    return marks | {("field", path): part for path, part in _fields_in(answer)}


def _fields_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Lists are not entered, since an item's position may vary as the wording does."""
    for key, part in (fields_of(value) or {}).items() if len(path) < _DEEPEST else ():
        yield from _fields_in(part, (*path, key)) if fields_of(part) else [((*path, key), part)]
