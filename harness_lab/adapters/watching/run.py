"""One watched run: the steps of its model calls, and the user's own steps beside them."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

from harness_lab.adapters.exchange_steps import cross_exchange, reply_step
from harness_lab.chat.conversations import Conversation, Purpose, agent_for
from harness_lab.chat.messages import message_text
from harness_lab.chat.request import Request
from harness_lab.chat.wire.exchange import Exchange
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.checks.checkset import CheckSet
from harness_lab.core.records.run import Run
from harness_lab.core.records.step import Step
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.snapshot import Held
from harness_lab.runtime.modes import MODES
from harness_lab.runtime.recorder import LiveCall, Recorder
from harness_lab.runtime.running import findings_of
from harness_lab.runtime.scope import Args, Kwargs, current_scope

MOST_CALLS = 2000
_REPORTING = replace(MODES["contract"], enforces=False)
_SHORTEST_QUOTE = 12
# Calls are recorded before it is known whose they are, so all share one clock.
_clock = itertools.count()


@lru_cache(maxsize=1024)
def _without_body(layer: str, name: str) -> Step:
    return Step(layer, name, lambda *_: None, False)


class NoReply(Exception):
    """The HTTP client raised. Only the type is kept, since the text may hold a key in a URL."""


class WatchingRecorder(Recorder):
    """Never stops the program, and tells `ended` of each call as it ends."""

    def __init__(self, checks: CheckSet, ended: Callable[[LiveCall], None]) -> None:
        super().__init__(_REPORTING, checks, None)
        self.clock = _clock
        self.ended = ended
        self.run: WatchedRun | None = None
        self.reported: set[tuple[Any, ...]] = set()

    def record(self, step: Step, args: Args, source: str | None, parent: LiveCall | None) -> Any:
        """Crosses one of our own steps. Their values never change, so the trace needs no copy."""
        call = self._enter(step, (), {}, parent)
        call.as_sent.inputs, call.stored_source = Held((args, {})), source
        try:
            output = step.body(*args)
        except BaseException as error:
            self._leave_by_error(call, error)
            call.wire, call.spec = None, _without_body(step.layer, step.name)
            raise
        shown = output if step.shown_as is None else step.shown_as(output)
        call.as_sent.result, call.result = Held(output), Held(shown)
        token = current_scope.set(self.aside)
        try:
            failures = [check.failure(shown, call, self.trace) for check in call.spec.checks]
        finally:
            current_scope.reset(token)
        call.failed_checks, call.finished = tuple(filter(None, failures)), next(self.clock)
        # These hold the whole request.
        call.wire, call.spec = None, _without_body(step.layer, step.name)
        self.ended(call)
        return output

    def _enter(
        self, declared: Step, args: Args, kwargs: Kwargs, parent: LiveCall | None
    ) -> LiveCall:
        self.open = self.open and len(self.trace) < 2 * MOST_CALLS
        return super()._enter(declared, args, kwargs, parent)

    def _leave(self, call: LiveCall, output: Any, args: Args, kwargs: Kwargs) -> Any:
        output = super()._leave(call, output, args, kwargs)
        if call.finished is not None:
            self.ended(call)
        return output

    def _leave_by_error(self, call: LiveCall, error: BaseException) -> None:
        super()._leave_by_error(call, error)
        self.ended(call)


class WatchedRun:
    """With no `recorder` it was not sampled: its conversations are followed, and no more."""

    def __init__(self, case: Any, recorder: WatchingRecorder | None) -> None:
        self.case = case
        self.recorder = recorder
        self._recorders = [recorder] if recorder else []
        if recorder is not None:
            recorder.run = self
        self.conversations: list[Conversation] = []
        self.purposes: list[Purpose] = []
        self.latest: Conversation | None = None
        self.is_open = True
        self.touched = time.monotonic()
        self.waiting_for_replies = 0
        # Roughly the bytes that it holds.
        self.size = 0
        # A failed attempt is recorded only once it is clear that the SDK will not try again.
        self.failed: dict[Conversation, Callable[[], None]] = {}

    def open_conversation(self, purpose: Purpose) -> Conversation:
        self.conversations.append(Conversation(self, purpose, agent_for(purpose, self.purposes)))
        return self.conversations[-1]

    def is_quoted_in(self, text: str) -> bool:
        """Whether the text holds the user's words or the model's latest."""
        return any(len(quote) >= _SHORTEST_QUOTE and quote in text for quote in self._quotes())

    def _quotes(self) -> Iterator[str]:
        for conversation in self.conversations[-4:]:
            asked = [m for m in conversation.turns.said if m.get("role") == "user"]
            for message in (*asked[:1], *asked[-1:], conversation.reply):
                yield message_text(message).strip()[:200]

    def adopt(self, other: WatchingRecorder) -> None:
        """Takes over the calls of a step that began before its run was known."""
        other.run = self
        if self.recorder is None:
            other.open = False
            return
        for call in other.trace:
            call.index = next(self.recorder.counters[call.step])
        self.recorder.trace += other.trace
        other.trace, other.counters = self.recorder.trace, self.recorder.counters
        self.recorder.reported |= other.reported
        other.reported = self.recorder.reported
        self._recorders.append(other)

    def record_request(self, exchange: Exchange, parent: LiveCall | None) -> None:
        cross = partial(self._cross, exchange.conversation.source, parent)
        cross_exchange(exchange, cross, self.recorder.trace if self.recorder else Trace())

    def record_reply(
        self,
        exchange: Exchange,
        source: str | None,
        parent: LiveCall | None,
        reply: ModelReply | BaseException | None,
    ) -> None:
        """`reply` is None where the program stopped reading before the answer was complete."""

        def replied(_: Request) -> Any:
            if reply is None or not isinstance(reply, ModelReply | Exception):
                raise GeneratorExit
            if isinstance(reply, Exception):
                raise NoReply(type(reply).__name__)
            return reply

        try:
            step = reply_step(exchange, replied, is_async=False)
            self._cross(source, parent, step, exchange.request.body)
        except (NoReply, GeneratorExit) as error:
            error.__traceback__ = None

    def _cross(self, source: str | None, parent: LiveCall | None, step: Step, *args: Any) -> Any:
        if self.recorder is None:
            return step.body(*args)
        return self.recorder.record(step, args, source, parent)

    def finish(self) -> Run | None:
        """Ends the run, and gives it with its findings if anything was recorded."""
        self.is_open = False
        while self.failed:
            self.failed.popitem()[1]()
        recorder, recorders, latest = self.recorder, self._recorders, self.latest
        # A thread or task may go on pointing to this run.
        self.recorder, self._recorders, self.conversations, self.latest = None, [], [], None
        case, self.case = self.case, None
        if recorder is None or not recorder.trace:
            return None
        for each in recorders:
            each.open, each.run = False, None
            for stream in each.streams:
                stream.closed()
        recorder.trace.sort(key=attrgetter("started"))
        run = Run(case, recorder.mode.name, recorder.trace)
        run.output = message_text(latest.reply) or None if latest else None
        sources = {(call.step, call.index): call.source for call in run.trace}
        found = findings_of(run, recorder)
        run.findings = tuple(
            replace(f, source=sources.get((f.step or "", f.call or 0))) if not f.source else f
            for f in found
        )
        return run
