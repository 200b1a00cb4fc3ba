"""Keeps a share of the conversations, each of them whole."""

import random
from collections import deque
from typing import Any

from .parts import Line

_MOST_MARKS = 50_000
_NEWEST = 16
# These steps run before the request that shows whose conversation they serve.
_BEFORE_A_REQUEST = ("prompt", "context")


class Sample:
    """A request shares the lot of the one whose last message it repeats."""

    def __init__(self, share: float) -> None:
        self._share, self._chance = share, random.Random()
        self._lots: dict[int, bool] = {}
        self._latest = False
        self._waiting: deque[Line] = deque(maxlen=64)

    def keeps_request(self, fields: Line) -> bool:
        body = fields.get("request", {})
        turns: Any = next(
            (body[key] for key in ("messages", "input", "contents") if key in body), []
        )
        turns = turns if isinstance(turns, list) else [turns]
        marks = [hash(repr(turn)) for turn in turns[-_NEWEST:]]
        known = (self._lots[mark] for mark in reversed(marks[:-1]) if mark in self._lots)
        lot = next(known, self._latest if body.get("previous_response_id") else None)
        self._latest = self._chance.random() < self._share if lot is None else lot
        for mark in marks[-1:]:
            self._lots[mark] = self._latest
        if len(self._lots) > _MOST_MARKS:
            self._lots = dict([*self._lots.items()][_MOST_MARKS // 2 :])
        if not self._latest:
            self._waiting.clear()
        return self._latest

    def kept_of(self, event: Line, live: Any) -> list[tuple[Line, Any]]:
        """The events that are to be stored, now that this one has ended."""
        if event["event"] == "model":
            kept = [(each, None) for each in self._waiting]
            self._waiting.clear()
            return [*kept, (event, live)]
        if event.get("layer") in _BEFORE_A_REQUEST:
            self._waiting.append(event)
            return []
        return [(event, live)] if self._latest or event["event"] not in ("step", "http") else []
