"""Recorded replies, for whatever answers a call from a record: a sweep, its cache, or the proxy."""

from collections import defaultdict
from collections.abc import Hashable
from enum import Enum, auto
from itertools import count
from typing import Generic, NamedTuple, TypeVar

R = TypeVar("R")


class Asked(NamedTuple):
    """One occurrence of a request, from 0. Each has its own reply, so a model varies as it did."""

    request: Hashable
    occurrence: int


class Occurrences:
    """Numbers the requests of one run."""

    def __init__(self) -> None:
        self._taken: dict[Hashable, set[int]] = defaultdict(set)

    def take(self, request: Hashable) -> Asked:
        taken = self._taken[request]
        start = len(taken) if not taken or max(taken) < len(taken) else 0
        taken.add(occurrence := next(number for number in count(start) if number not in taken))
        return Asked(request, occurrence)

    def give_back(self, asked: Asked) -> None:
        """For a reply that never arrived as it was, so that a retry meets the same one."""
        self._taken[asked.request].discard(asked.occurrence)


class OnMiss(Enum):
    """What becomes of an occurrence that has no reply."""

    # The caller makes the call live.
    GO_LIVE = auto()
    # As `GO_LIVE`, but a request that was made only once gets that reply again.
    REPEAT = auto()
    # `NotRecorded` is raised.
    REFUSE = auto()


class NotRecorded(LookupError):
    """`is_known` says that the request was recorded, though not so often."""

    def __init__(self, is_known: bool) -> None:
        self.is_known = is_known


class ReplyStore(Generic[R]):
    """Replies by request and occurrence. None is a reply that cannot be used again.

    They are held in memory, unless a subclass has another `add` and `_stored`.
    """

    def __init__(self, on_miss: OnMiss = OnMiss.GO_LIVE) -> None:
        self._on_miss = on_miss
        self._replies: dict[Asked, R | None] = {}

    def add(self, asked: Asked, reply: R | None) -> None:
        self._replies[asked] = reply

    def _stored(self, asked: Asked) -> R | None:
        return self._replies.get(asked)

    def reply_to(self, asked: Asked) -> R | None:
        if (reply := self._stored(asked)) is not None or self._on_miss is OnMiss.GO_LIVE:
            return reply
        first = self._stored(asked._replace(occurrence=0))
        if self._on_miss is OnMiss.REFUSE:
            raise NotRecorded(first is not None)
        return None if asked._replace(occurrence=1) in self._replies else first
