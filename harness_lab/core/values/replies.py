"""Recorded replies, for whatever answers a call from a record: a sweep, or its cache."""

from collections import Counter
from collections.abc import Hashable
from enum import Enum, auto
from typing import Generic, NamedTuple, TypeVar

R = TypeVar("R")


class Asked(NamedTuple):
    """One occurrence of a request, from 0. Each has its own reply, so a model varies as it did."""

    request: Hashable
    occurrence: int


class Occurrences:
    """Numbers the requests of one run."""

    def __init__(self) -> None:
        self._counts: Counter[Hashable] = Counter()

    def take(self, request: Hashable) -> Asked:
        self._counts[request] += 1
        return Asked(request, self._counts[request] - 1)


class OnMiss(Enum):
    """What becomes of an occurrence that has no reply."""

    # The caller makes the call live.
    GO_LIVE = auto()
    # As `GO_LIVE`, but a request that was made only once gets that reply again.
    REPEAT = auto()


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
        return None if asked._replace(occurrence=1) in self._replies else first
