"""Answers one run of a swept command: its HTTP from the recording, and what `Trials` asks."""

import copy
import json
import math
import socket
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from harness_lab.adapters.command_bench.leavings import Item, Usual
from harness_lab.adapters.replay.gist import gist_of
from harness_lab.adapters.replay.matching import Match, Matcher, Request
from harness_lab.adapters.replay.running import Replay
from harness_lab.adapters.replay.server import Replayer
from harness_lab.chat.events import json_or_text
from harness_lab.chat.recording.events import Http, origin_of
from harness_lab.chat.wire.model_request import model_request

# By HTTP's own definition, these change nothing.
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
# The next conversation is recorded so far, so that its first steps are not taken for this one's.
_REPLIES_TO_TELL_CASES_APART = 3


class Asked(NamedTuple):
    """A request, when it came, and what answers it."""

    request: Request
    match: Match
    at: float
    is_model: bool

    @property
    def label(self) -> str | None:
        """The `run` of the recorded request that it stands for."""
        return self.match.recorded.run if self.match.recorded else None

    @property
    def item(self) -> Item:
        request, address = self.request, urlsplit(self.request.url)
        is_effect = not self.is_model and request.method not in _SAFE_METHODS
        path = f"{address.path}?{address.query}".removesuffix("?")
        text = f"{request.method} {path} {request.body.decode(errors='backslashreplace')}"
        place = "model" if self.is_model else origin_of(request.url).partition(":")[0]
        return Item("effects" if is_effect else "requests", place, text.rstrip())


class Fault:
    """What a director needs of a trial. This one breaks nothing."""

    # The `run` that is broken, and the words that the fault has made so far.
    label: str | None = None
    words: Collection[str] = ()
    has_fired = False

    @property
    def orders(self) -> dict[str, Any]:
        """For the plan that the program reads."""
        return {}

    def reply_for(self, asked: Asked, recorded: Callable[[], bytes]) -> bytes | None:
        """In the replayer's form. None for a reply that never comes."""
        return recorded()

    def answer(self, question: dict[str, Any], asked: list[Asked]) -> Any:
        return None

    def is_over_after(self, test: str, failed: bool) -> bool:
        return False


class Ended(Exception):
    """From `Fault.answer`: the program has run away, and the trial is hung."""


class _Logging(Matcher):
    """`renamed` gets the recording's ids that this run has others for.

    Only those among `drawn` count, where it is given, since a damaged word may look like a new id.
    """

    def __init__(self, replay: Replay, drawn: Collection[str] | None) -> None:
        super().__init__(replay.recording, self._ids_in)
        self._finder, self._drawn = replay.find_ids, drawn
        self.asked: list[Asked] = []
        self.renamed: set[str] = set()

    def _ids_in(self, recorded: Any, sent: Any) -> Iterator[tuple[str, str, bool]]:
        if self._drawn is not None and not self._drawn:
            return
        for old, new, in_replies in self._finder(recorded, sent):
            if self._drawn is None or old in self._drawn:
                self.renamed.add(old)
                yield old, new, in_replies

    def copy(self) -> "_Logging":
        recorded = *self._recorded, self._recorded, self._routes, self._gists
        shared = *recorded, self._finder, self._drawn
        return copy.deepcopy(self, {id(each): each for each in shared})

    def match(self, request: Request) -> Match:
        match = super().match(request)
        if not (match.recorded and match.recorded.own):
            is_model = match.recorded.event == "model" if match.recorded else _asks_a_model(request)
            self.asked.append(Asked(request, match, time.time(), is_model))
        return match


def _asks_a_model(request: Request) -> bool:
    return model_request(request.url, _body_of(request)) is not None


def _body_of(request: Request) -> Any:
    return json_or_text(request.body.decode(errors="replace"))


class Director(Replayer):
    """It ends a trial at a request that no recorded reply fits, since a miss is no alarm.

    cut_at: that request.
    tests: for each test that has ended, how many requests and which effects there were by then.
    """

    def __init__(
        self,
        replay: Replay,
        paced: Collection[str | None],
        fault: Fault | None = None,
        usual: Usual | None = None,
        drawn: Collection[str] | None = None,
        parked: "Director | None" = None,
    ) -> None:
        """A fork goes on from where the director of its `parked` process was."""
        self._log: _Logging = _Logging(replay, drawn) if parked is None else parked._log.copy()
        own = (
            each
            for each in replay.recording.events
            if fault and fault.label and each.run == fault.label
        )
        self._case_ended = max((each.ended for each in own), default=math.inf)
        self._replies_past_the_case = 0
        super().__init__(replay.recording, self._log, paced)
        self.fault, self._usual, self.asked = fault or Fault(), usual, self._log.asked
        self.renamed = self._log.renamed
        self.orders = self.fault.orders
        self.is_over = self.ran_away = False
        self.cut_at: Asked | None = None
        self.tests: dict[str, tuple[int, dict[str, Any]]] = {}
        self.sources: set[str] = set()

    @contextmanager
    def serving_at(self, folder: Path, effects: Callable[[], dict[str, Any]]) -> Iterator[None]:
        """Meanwhile `bell` becomes readable once the run is over."""
        (address := folder / "replayer").unlink(missing_ok=True)
        self._effects = effects
        self.bell, self._ringer = socket.socketpair()
        with closing(self.bell), closing(self._ringer), self.serving(address):
            yield

    def _end(self) -> None:
        self.is_over = True
        self._ringer.send(b"\n")

    def _take(self, link: Any, head: dict[str, Any], body: bytes) -> None:
        if self.is_over:
            return
        if "about" not in head:
            super()._take(link, head, body)
            return
        answer = self._answer(head)
        if not self.is_over:
            self._send(link, json.dumps({"answer": answer}, default=str).encode() + b"\n")

    def _answer(self, question: dict[str, Any]) -> Any:
        match question:
            case {"about": "not_parked"}:
                self._end()
            case {"about": "sources", "files": files}:
                self.sources.update(files)
            case {"about": "test", "test": test, "failed": failed}:
                if self._usual is None:
                    self.tests[test] = len(self.asked), self._effects()
                if self.fault.is_over_after(test, failed):
                    self._end()
            case _:
                try:
                    return self.fault.answer(question, self.asked)
                except Ended:
                    self.ran_away = True
                    self._end()
        return None

    def _reply_for(self, request: Request, match: Match) -> bytes:
        asked = next((each for each in reversed(self.asked) if each.match is match), None)
        recorded = super()._reply_for
        if asked is None:
            return recorded(request, match)
        if match.recorded is None and (first := self._first_like(asked)):
            # The replayer repeats a reply only a few times, and a program may retry more often.
            asked = asked._replace(match=Match(first.match.recorded, is_extra=True))
        if self.is_over or (self.fault.has_fired and self._has_no_fitting_reply(asked)):
            self.cut_at = self.cut_at or (None if self.is_over else asked)
            self._end()
            return b""
        reply = self.fault.reply_for(asked, lambda: recorded(request, asked.match)) or b""
        if asked.is_model and match.recorded and match.recorded.began > self._case_ended:
            self._replies_past_the_case += 1
            if self._replies_past_the_case >= _REPLIES_TO_TELL_CASES_APART:
                return reply.replace(b"{", b'{"is_past_the_case": true, ', 1)
        return reply

    def _first_like(self, asked: Asked) -> Asked | None:
        answered = (each for each in self.asked if each.match.recorded is not None)
        return next((each for each in answered if each.request == asked.request), None)

    def _has_no_fitting_reply(self, asked: Asked) -> bool:
        match, twin = asked.match, asked.match.recorded
        if match.is_equal or self._usual is None or self._usual.has(asked.item, self.fault.words):
            return False
        if twin is None or twin.reply_left_out:
            return True
        if not asked.is_model:
            return False
        first = self._first_like(asked)
        if first is not None and first.at != asked.at:
            return False
        new = gist_of(asked.request.url, _body_of(asked.request))
        old = gist_of(twin.url, twin.sent)
        is_in_place = twin.run == self.fault.label or new.question == old.question
        withdrawn = old.tools - new.tools
        return match.is_extra or not is_in_place or not withdrawn.isdisjoint(_tools_called(twin))


def _tools_called(exchange: Http) -> list[Any]:
    reply = exchange.model_reply
    return [call.name for call in reply.calls] if reply else []
