"""Finds the recorded exchange that answers a request. It matches loosely; judging comes later."""

import marshal
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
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

# So few are looked at for one request, so that its cost does not grow with the recording.
_ACTIVE_RUNS = 32
_MOST_WEIGHED = 24
_MOST_SCANNED = 8 * _MOST_WEIGHED
_AHEAD = 8
_FEW = 2
# So often may one reply answer requests beyond its own, so that a loop ends.
_MOST_REUSES = 4
_TIE = 1e-9
_SAME_AGENT = 0.8
_SURELY_IN_PLACE = 7.5
# What a candidate gets on top of its `nearness`.
_FOR_THE_TEST = 3.0
_FOR_BEING_UNUSED = 1.5
_FOR_BEING_ITS_AGENTS_NEXT = 1.0
_FOR_THE_ACTIVE_RUN = 1.0
_FOR_THE_NEXT_RUN = 0.75
_FOR_THE_ORIGIN = 0.5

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
    `is_repeated` says that an extra request is equal to one that has had its reply.
    `doubt` says why the answer may be wrong.
    """

    recorded: Http | None
    is_extra: bool = False
    is_equal: bool = False
    is_in_place: bool = False
    is_repeated: bool = False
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
        rest = (positions[n] for n in range(start, min(len(positions), start + _MOST_SCANNED)))
        return list(islice((at for at in rest if at not in self._used), most))


class Matcher:
    """An equal request first, then the same place in the same conversation, then the nearest."""

    def __init__(self, recording: Recording, find_ids: FindIds = lambda *_: ()) -> None:
        self.renaming, self._find_ids = Renaming(), find_ids
        self._recorded = recording.exchanges
        self._routes = [route_of(each.method, each.url, each.request) for each in self._recorded]
        self._positions = {each.id: at for at, each in enumerate(self._recorded)}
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
        url, sent = request.url, _sent(request.body)
        route = route_of(request.method, url, sent)
        key = _key(route, url, sent)
        equal = self._index.every(key)
        if not self._index.open(key, 1):
            url, sent = self._with_recorded_ids(request)
            key = _key(route, url, sent)
            equal = self._index.every(key) or equal
        if free := self._index.open(key) or self._lent_among(equal):
            return self._take(min(free, key=lambda at: self._distance(at, request)), is_equal=True)
        gist = gist_of(url, sent)
        if equal:
            return self._again(equal, gist)
        found = self._nearest(route, gist, request)
        if (twin := found.recorded) is not None:
            for old, new, in_replies in self._find_ids([twin.url, twin.sent], [url, sent]):
                self.renaming.add(old, new, in_replies=in_replies)
            found.is_in_place = self._is_in_place(gist, twin)
        return found

    def _with_recorded_ids(self, request: Request) -> tuple[str, Any]:
        text = self.renaming.as_recorded(request.body.decode(errors="surrogateescape"))
        return self.renaming.as_recorded(request.url), _sent(text.encode(errors="surrogateescape"))

    def _lent_among(self, positions: list[int]) -> list[int]:
        """Those that went to a request which only came near them."""
        used = (at for at in positions[:_MOST_WEIGHED] if at in self._used)
        return [at for at in used if not self._used[at].is_equal]

    def _is_in_place(self, gist: Gist, twin: Http) -> bool:
        old = self._gist(self._positions[twin.id])
        return self.renaming.as_recorded(gist.question) == old.question and gist.reply == old.reply

    def answer_in(self, recorded: Http | None, match: Match) -> Http | None:
        """The exchange whose reply can be served for this one. `match` is told of any doubt."""
        if recorded is not None and recorded.cancelled:
            match.doubt = "the recorded program did not wait for this reply"
            recorded = self.in_place_of(recorded)
        if recorded is None or recorded.reply_left_out:
            match.doubt = match.doubt or "the reply was too large or too secret to be recorded"
            return None
        return recorded

    def in_place_of(self, given_up: Http) -> Http | None:
        """For a call that the recorded program did not wait for, and this one does."""
        at = self._positions[given_up.id]
        near = self._around(self._routes[at], at)
        answered = (n for n in near if not self._recorded[n].cancelled)
        best = max(answered, key=lambda n: nearness(self._gist(at), self._gist(n)), default=None)
        return None if best is None else self._recorded[best]

    def nearest_request(self, request: Request) -> Http | None:
        """To show on a miss."""
        gist = gist_of(request.url, _sent(request.body))
        start = max(0, self._cursor - _MOST_WEIGHED)
        near = range(start, min(len(self._recorded), self._cursor + _MOST_WEIGHED))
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
        """A step back from the last one that was served counts double."""
        is_elsewhere = bool(request.test) and self._recorded[at].test != request.test
        steps = at - self._cursor
        return is_elsewhere, steps if steps > 0 else -2 * steps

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
                is_as_far = (old.reply, old.turns) == (gist.reply, gist.turns)
                if is_as_far and agent_likeness(gist, old) > _SAME_AGENT:
                    return self._take(due)
        return replace(self._reused(at, None), is_repeated=True)

    def _reused(self, at: int, doubt: str | None) -> Match:
        self._reuses[at] += 1
        if self._reuses[at] > _MOST_REUSES and self._recorded[at].event == "model":
            return Match(None, is_extra=True, doubt="the program asks more often than was recorded")
        return Match(self._recorded[at], is_extra=True, doubt=doubt)

    def _nearest(self, route: str, gist: Gist, request: Request) -> Match:
        is_model = _is_of_a_model(route)
        scores = {
            at: self._score(at, gist, request)
            for at in self._candidates(route, gist, request)
            if is_model or self._is_like(at, gist)
        }
        if not scores:
            return Match(None, is_extra=True, doubt=f"nothing like {_brief(request)} was recorded")
        best, *others = sorted(scores, key=lambda at: (-scores[at], self._distance(at, request)))
        chosen = self._recorded[best]
        if holder := self._used.get(best):
            is_lent = not (holder.is_equal or holder.is_in_place)
            if is_lent and self._is_in_place(gist, chosen):
                return self._take(best)
            doubt = f"a request has no twin, and got the reply to {chosen.id}"
            return self._reused(best, doubt if is_model else None)
        for at in others:
            other, is_level = self._recorded[at], scores[best] - scores[at] < _TIE
            # Where the two were equal, no edit made the tie. It is weighed after the comparison.
            is_open = at not in self._used and other.sent != chosen.sent
            if is_level and is_open and chosen.event == "model" and are_rivals(chosen, other):
                return self._take(best, doubt=f"{chosen.id} and {other.id} fit alike")
        return self._take(best)

    def _is_like(self, at: int, gist: Gist) -> bool:
        """Two paths of one service, with at most an id or a name between them."""
        new, old = gist.question.split("/"), self._gist(at).question.split("/")
        if len(new) != len(old):
            return False
        unlike = sum(one != other for one, other in zip(new, old, strict=True))
        # The only part of a path names what is done, so its reply answers no other.
        has_one_part = len(new) <= len(["", "part"])
        return unlike == 0 or (unlike == 1 and not (has_one_part and at in self._used))

    @cached_property
    def _by_place(self) -> _Index:
        """Made at the first request that has changed."""
        index = _Index(self._used)
        for at, route in enumerate(self._routes):
            for key in _places_of(route, self._gist(at)):
                index.add(key, at)
        return index

    def _candidates(self, route: str, gist: Gist, request: Request) -> list[int]:
        found: list[int] = []
        for key in _places_of(route, gist):
            found += [*self._by_place.open(key, _AHEAD), *self._by_place.every(key)[-_FEW:]]
        if request.test:
            found += self._index.open((route, "test", request.test))
        unused = (self._gist(at) for at in found if at not in self._used)
        is_placed = any(nearness(gist, old) > _SURELY_IN_PLACE for old in unused)
        for run in islice(reversed(self._active), 1 if is_placed else _ACTIVE_RUNS):
            found += self._index.open((route, "run", run), _AHEAD // 2)
        found += self._around(route, self._cursor, _FEW if is_placed else _AHEAD)
        return list(dict.fromkeys(found))

    def _around(self, route: str, middle: int, most: int = _MOST_WEIGHED) -> list[int]:
        positions = self._index.every(route)
        at = bisect(positions, middle)
        return positions[max(0, at - most) : at + most]

    def _score(self, at: int, gist: Gist, request: Request) -> float:
        """Beside what it says, a call is likely if its turn has come."""
        recorded, score = self._recorded[at], nearness(gist, self._gist(at))
        is_a_service = recorded.event != "model" or recorded.own
        if is_a_service and origin_of(request.url) == recorded.origin:
            score += _FOR_THE_ORIGIN
        if request.test and recorded.test == request.test:
            score += _FOR_THE_TEST
        if at in self._used:
            return score
        score += _FOR_BEING_UNUSED
        unused = self._index.open((self._routes[at], "run", recorded.run))
        earlier = (n for n in unused if n < at and self._recorded[n].ended <= recorded.began)
        if all(agent_likeness(self._gist(n), self._gist(at)) <= _SAME_AGENT for n in earlier):
            score += _FOR_BEING_ITS_AGENTS_NEXT
        if recorded.run == next(reversed(self._active), None):
            score += _FOR_THE_ACTIVE_RUN
        elif recorded.run not in self._active and 0 < at - self._cursor <= _AHEAD:
            score += _FOR_THE_NEXT_RUN
        return score


def are_rivals(one: Http, other: Http) -> bool:
    """Order tells two calls apart, unless they waited at the same time."""
    at_once = one.began < other.ended and other.began < one.ended
    return at_once and one.reply_bytes != other.reply_bytes


def _is_of_a_model(route: str) -> bool:
    """Any other route opens with its method."""
    return not route.partition(" ")[0].isupper()


def _places_of(route: str, gist: Gist) -> list[Hashable]:
    replies = [(route, "reply", gist.reply)] if gist.reply else []
    return [*replies, (route, "last", gist.last), (route, "question", gist.question)]


def _sent(body: bytes) -> Any:
    """As `Http.sent` gives it."""
    kept = (value for name, value in request_fields(body).items() if name != "request_left_out")
    return next(kept, None)


def _key(route: str, url: str, sent: Any) -> Hashable:
    address = urlsplit(url)
    place = () if _is_of_a_model(route) else (address.path, address.query)
    # Later versions of marshal write equal values differently, by how they are shared in memory.
    return route, place, hash(marshal.dumps(sent, 2))


def _brief(request: Request) -> str:
    host = origin_of(request.url).partition(":")[0]
    return f"{request.method} {host}{urlsplit(request.url).path}"
