"""Finds the present time in an answer.

Clean runs follow each other so quickly that a clock in the answer can look steady, and then tick
during the trials. A date or a number is the clock only if it tells the time at which it was made.
"""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from harness_lab.core.values.moments import DATE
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
