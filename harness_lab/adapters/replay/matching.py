"""Finds the recorded exchange that answers a request. It matches loosely; judging comes later."""

import marshal
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from harness_lab.adapters.replay.gist import (
    Gist,
    agent_likeness,
    gist_of,
    nearness,
    route_of,
)
from harness_lab.adapters.replay.renaming import Renaming
from harness_lab.chat.recording.events import Http, Recording, origin_of
from harness_lab.recorder.bodies import request_fields

_ACTIVE_RUNS = 32
_MOST_WEIGHED = 24
_AHEAD = 8
# So often may one reply answer requests beyond its own, so that a loop ends.
_MOST_REUSES = 4
_TIE = 1e-9

# Gives the ids that a new request has in the place of a recorded one's.
FindIds = Callable[[Any, Any], Iterable[tuple[str, str, bool]]]


class Request(NamedTuple):
    method: str
    url: str
    body: bytes
    test: str | None = None
    in_process: bool = False


@dataclass(eq=False)
class Match:
    """`recorded` is None where nothing can answer. An extra request has no twin in the recording.

    `is_in_place` says that it follows the same question and reply as its twin, if it is not equal.
    `doubt` says why the answer may be wrong.
    """

    recorded: Http | None
    is_extra: bool = False
    is_equal: bool = False
    is_in_place: bool = False
    doubt: str | None = None


class _Index:
    """Positions by key, from which those that are used drop out."""

    def __init__(self, used: dict[int, Match]) -> None:
        self._used = used
        self._all: dict[Hashable, list[int]] = defaultdict(list)
        self._first_open: Counter[Hashable] = Counter()

    def add(self, key: Hashable, at: int) -> None:
        self._all[key].append(at)

    def every(self, key: Hashable) -> list[int]:
        return self._all.get(key, [])

    def open(self, key: Hashable, most: int = _MOST_WEIGHED) -> list[int]:
        positions, start = self.every(key), self._first_open[key]
        while start < len(positions) and positions[start] in self._used:
            start += 1
        if start:
            self._first_open[key] = start
        rest = (positions[n] for n in range(start, min(len(positions), start + 8 * most)))
        return list(islice((at for at in rest if at not in self._used), most))


class Matcher:
    """An equal request first, then the same place in the same conversation, then the nearest."""

    def __init__(self, recording: Recording, find_ids: FindIds = lambda *_: ()) -> None:
        self.renaming, self._find_ids = Renaming(), find_ids
        self._recorded = recording.exchanges
        self._routes = [route_of(each.method, each.url, each.request) for each in self._recorded]
        self._used: dict[int, Match] = {}
        self._reuses = Counter[int]()
        self._index, self._gists = _Index(self._used), dict[int, Gist]()
        self._cursor = -1
        # Those that were served last come last.
        self._active: dict[str | None, None] = {}
        for at, each in enumerate(self._recorded):
            self._index.add(_key(self._routes[at], each.url, each.sent), at)
            self._index.add((self._routes[at], "run", each.run), at)
            self._index.add((self._routes[at], "test", each.test), at)
            self._index.add(self._routes[at], at)

    def match(self, request: Request) -> Match:
        sent = _sent(request.body)
        route, url = route_of(request.method, request.url, sent), request.url
        equal = self._index.every(key := _key(route, url, sent))
        if not self._index.open(key, 1):
            url, text = map(
                self.renaming.as_recorded, (url, request.body.decode(errors="surrogateescape"))
            )
            as_recorded = _sent(text.encode(errors="surrogateescape"))
            equal = self._index.every(key := _key(route, url, as_recorded)) or equal
        else:
            as_recorded = sent
        lent = (
            at for at in equal[:_MOST_WEIGHED] if at in self._used and not self._used[at].is_equal
        )
        if unused := self._index.open(key) or list(lent):
            return self._take(
                min(unused, key=lambda at: self._distance(at, request)), is_equal=True
            )
        gist = gist_of(url, as_recorded)
        if equal:
            return self._again(equal, gist)
        found = self._nearest(route, gist, request)
        if found.recorded is not None:
            for old, new, in_replies in self._find_ids(
                [found.recorded.url, found.recorded.sent], [url, as_recorded]
            ):
                self.renaming.add(old, new, in_replies=in_replies)
        return found

    def in_place_of(self, given_up: Http) -> Http | None:
        """For a call that the recorded program did not wait for, and this one does."""
        at = next(at for at, each in enumerate(self._recorded) if each is given_up)
        answered = (
            n for n in self._around(self._routes[at], at) if not self._recorded[n].cancelled
        )
        best = max(answered, key=lambda n: nearness(self._gist(at), self._gist(n)), default=None)
        return None if best is None else self._recorded[best]

    def nearest_request(self, request: Request) -> Http | None:
        """To show on a miss."""
        gist = gist_of(request.url, _sent(request.body))
        near = range(
            max(0, self._cursor - _MOST_WEIGHED),
            min(len(self._recorded), self._cursor + _MOST_WEIGHED),
        )
        best = max(near, key=lambda at: nearness(gist, self._gist(at)), default=None)
        return None if best is None else self._recorded[best]

    def _take(self, at: int, *, is_equal: bool = False, doubt: str | None = None) -> Match:
        if at in self._used:
            # It was lent to another request, which has no twin after all.
            self._used[at].is_extra = True
        self._used[at] = Match(self._recorded[at], is_equal=is_equal, doubt=doubt)
        self._cursor, run = at, self._recorded[at].run
        self._active.pop(run, None)
        self._active[run] = None
        return self._used[at]

    def _distance(self, at: int, request: Request) -> tuple[bool, int]:
        is_elsewhere = bool(request.test) and self._recorded[at].test != request.test
        return is_elsewhere, at - self._cursor if at > self._cursor else 2 * (self._cursor - at)

    def _gist(self, at: int) -> Gist:
        if at not in self._gists:
            self._gists[at] = gist_of(self._recorded[at].url, self._recorded[at].sent)
        return self._gists[at]

    def _again(self, equal: list[int], gist: Gist) -> Match:
        """The request was made before. It may stand where its agent was to ask something new."""
        at = min(equal[-_MOST_WEIGHED:], key=lambda each: abs(each - self._cursor))
        recorded = self._recorded[at]
        if recorded.event == "model":
            for due in self._index.open((self._routes[at], "run", recorded.run)):
                old = self._gist(due)
                if (old.reply, old.turns) == (gist.reply, gist.turns) and agent_likeness(
                    gist, old
                ) > 0.8:
                    return self._take(due)
        return self._reused(at, None)

    def _reused(self, at: int, doubt: str | None) -> Match:
        self._reuses[at] += 1
        if self._reuses[at] > _MOST_REUSES and self._recorded[at].event == "model":
            return Match(None, is_extra=True, doubt="the program asks more often than was recorded")
        return Match(self._recorded[at], is_extra=True, doubt=doubt)

    def _nearest(self, route: str, gist: Gist, request: Request) -> Match:
        is_model = not route.startswith(f"{request.method} ")
        scores = {
            at: self._score(at, gist, request) for at in self._candidates(route, gist, request)
        }
        if not is_model:
            scores = {at: score for at, score in scores.items() if self._is_like(at, gist)}
        if not scores:
            return Match(None, is_extra=True, doubt=f"nothing like {_brief(request)} was recorded")
        best, *others = sorted(scores, key=lambda at: (-scores[at], self._distance(at, request)))
        if best in self._used:
            return self._reused(
                best,
                f"a request has no twin, and got the reply to {self._recorded[best].id}"
                if is_model
                else None,
            )
        ties = (at for at in others if scores[best] - scores[at] < _TIE and at not in self._used)
        rival = next((at for at in ties if self._are_rivals(best, at)), None)
        both = (
            None
            if rival is None
            else f"{self._recorded[best].id} and {self._recorded[rival].id} fit alike"
        )
        return self._take(best, doubt=both)

    def _are_rivals(self, one: int, other: int) -> bool:
        """Order tells two calls apart, unless they waited at the same time."""
        first, second = self._recorded[one], self._recorded[other]
        at_once = first.began < second.ended and second.began < first.ended
        return at_once and first.reply_bytes != second.reply_bytes and first.event == "model"

    def _is_like(self, at: int, gist: Gist) -> bool:
        """Two paths of one service, with at most an id or a name between them."""
        paths = [each.question.split("/") for each in (gist, self._gist(at))]
        unlike = sum(one != other for one, other in zip(*paths, strict=False))
        return len(paths[0]) == len(paths[1]) and unlike <= (
            at not in self._used or len(paths[0]) > 2
        )

    @cached_property
    def _by_place(self) -> _Index:
        """Made at the first request that has changed."""
        index = _Index(self._used)
        for at, route in enumerate(self._routes):
            for key in _places_of(route, self._gist(at)):
                index.add(key, at)
        return index

    def _candidates(self, route: str, gist: Gist, request: Request) -> Iterator[int]:
        found: dict[int, None] = {}
        for key in _places_of(route, gist):
            found |= dict.fromkeys(
                [*self._by_place.open(key, _AHEAD), *self._by_place.every(key)[-2:]]
            )
        if request.test:
            found |= dict.fromkeys(self._index.open((route, "test", request.test)))
        is_placed = any(
            at not in self._used and nearness(gist, self._gist(at)) > 7.5 for at in found
        )
        for run in islice(reversed(self._active), 1 if is_placed else _ACTIVE_RUNS):
            found |= dict.fromkeys(self._index.open((route, "run", run), _AHEAD // 2))
        found |= dict.fromkeys(self._around(route, self._cursor, 2 if is_placed else _AHEAD))
        return iter(found)

    def _around(self, route: str, middle: int, most: int = _MOST_WEIGHED) -> list[int]:
        positions = self._index.every(route)
        at = bisect(positions, middle)
        return positions[max(0, at - most) : at + most]

    def _score(self, at: int, gist: Gist, request: Request) -> float:
        """Beside what it says, a call is likely if its turn has come."""
        recorded, score = self._recorded[at], nearness(gist, self._gist(at))
        if recorded.event != "model" or recorded.own:
            score += 0.5 * (origin_of(request.url) == recorded.origin)
        if request.test and recorded.test == request.test:
            score += 3
        if at in self._used:
            return score
        earlier = (n for n in self._index.open((self._routes[at], "run", recorded.run)) if n < at)
        is_next = not any(agent_likeness(self._gist(n), self._gist(at)) > 0.8 for n in earlier)
        is_active = recorded.run == next(reversed(self._active), None)
        is_ahead = 0 < at - self._cursor <= _AHEAD and recorded.run not in self._active
        return score + 1.5 + is_next + (1.0 if is_active else 0.75 if is_ahead else 0)


def _places_of(route: str, gist: Gist) -> list[Hashable]:
    replies = [(route, "reply", gist.reply)] if gist.reply else []
    return [*replies, (route, "last", gist.last), (route, "question", gist.question)]


def _sent(body: bytes) -> Any:
    return next(
        (value for key, value in request_fields(body).items() if "left_out" not in key), None
    )


def _key(route: str, url: str, sent: Any) -> Hashable:
    is_model = not route.partition(" ")[0].isupper()
    return route, "" if is_model else urlsplit(url)[2:4], hash(marshal.dumps(sent, 2))


def _brief(request: Request) -> str:
    return (
        f"{request.method} {origin_of(request.url).partition(':')[0]}{urlsplit(request.url).path}"
    )
