"""Holds the requests of two runs side by side. Of two that have grown, it reads the ends."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from harness_lab.chat.message import Message
from harness_lab.core.values.growth import added_to


class Turns(NamedTuple):
    """Each side without its instructions, and the positions at which the two differ."""

    before: list[Any]
    now: list[Any]
    unlike: list[int]


class TurnsSideBySide:
    """For values that nobody changes."""

    def __init__(self) -> None:
        self._equal: tuple[Any, Any] = [], []
        self._read: tuple[Any, Any] = [], []
        self._turns = Turns([], [], [])

    def are_equal(self, before: Any, now: Any) -> bool:
        """As `==`."""
        if before is self._equal[0] and now is self._equal[1]:
            return True
        ends = _ends(self._equal, before, now)
        if (before != now) if ends is None else (ends[0] != ends[1]):
            return False
        self._equal = before, now
        return True

    def of(self, before: Sequence[Any], now: Sequence[Any]) -> Turns:
        """The lists are good until the next call."""
        if (ends := _ends(self._read, before, now)) is None:
            self._turns = Turns([], [], [])
        self._read, turns = (before, now), self._turns
        start = min(len(turns.before), len(turns.now))
        for side, new in zip((turns.before, turns.now), ends or (before, now), strict=True):
            side.extend(message for message in new if Message.of(message).role != "system")
        both = range(start, min(len(turns.before), len(turns.now)))
        turns.unlike.extend(at for at in both if turns.before[at] != turns.now[at])
        return turns


def _ends(known: tuple[Any, Any], before: Any, now: Any) -> tuple[list[Any], list[Any]] | None:
    ours = added_to(known[0], before, or_equal=True)
    theirs = None if ours is None else added_to(known[1], now, or_equal=True)
    return None if ours is None or theirs is None else (ours, theirs)
