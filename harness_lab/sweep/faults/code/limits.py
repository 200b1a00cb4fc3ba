"""Tells when a run of changed code has run away."""

import mmap
import time
from pathlib import Path

_SPARE_TICKS, _TICKS_PER_CLEAN_TICK = 200_000, 100
_SPARE_SECONDS, _SECONDS_PER_CLEAN_SECOND = 5.0, 20
_SPARE_BYTES = 512 << 20
_SECONDS_BETWEEN_LOOKS = 0.002
_MEMORY_FILE = Path("/proc/self/statm")


class Limits:
    """Counting the rounds of loops ends most runaways at once, and alike on any machine."""

    def __init__(self, clean_ticks: int, clean_seconds: float) -> None:
        self.seconds = _SPARE_SECONDS + _SECONDS_PER_CLEAN_SECOND * clean_seconds
        self.passed = False
        self._ticks_left = _SPARE_TICKS + _TICKS_PER_CLEAN_TICK * clean_ticks
        self._looked_at = time.monotonic()
        self._due = self._looked_at + self.seconds
        self._most_bytes = _bytes_in_use() + _SPARE_BYTES

    def allow_a_round(self) -> bool:
        self._ticks_left -= 1
        if (now := time.monotonic()) - self._looked_at > _SECONDS_BETWEEN_LOOKS:
            self._looked_at = now
            self.passed |= now > self._due or _bytes_in_use() > self._most_bytes
        self.passed |= self._ticks_left < 0
        return not self.passed


def _bytes_in_use() -> int:
    """0 where the system does not say."""
    try:
        return int(_MEMORY_FILE.read_bytes().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0
