"""One watched run: the steps of its model calls, and the user's own steps beside them."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, NamedTuple

from harness_lab.adapters.request_steps import cross_parts, cross_results, part_name
from harness_lab.chat.conversations import Conversation, Purpose
from harness_lab.chat.messages import Message, message_text
from harness_lab.chat.normal import with_results_from_text
from harness_lab.chat.request import Parts, Request
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.normal_calls import HISTORY
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.suites.context import STAND_IN_CHECKS
from harness_lab.checks.suites.model_wire import WIRE_REPLY
from harness_lab.records.check import Check
from harness_lab.records.run import Run
from harness_lab.records.step import Step
from harness_lab.records.trace import Call, FailedCheck, Trace
from harness_lab.runtime.modes import MODES
from harness_lab.runtime.recorder import Crossing, Recorder
from harness_lab.runtime.running import findings_of
from harness_lab.runtime.scope import Args, Kwargs, current_scope
from harness_lab.values.snapshot import Held

MOST_CALLS = 2000
_REPORTING = replace(MODES["contract"], enforces=False)
_SHORTEST_QUOTE = 12
_NONE_CUT_OFF = Check(
    "contract",
    "instructions_kept",
    lambda lost, *_: "the instructions were cut off" if lost else None,
)
# Calls are recorded before it is known whose they are, so all share one clock.
_clock = itertools.count()


@lru_cache(maxsize=1024)
def _without_body(layer: str, name: str) -> Step:
    return Step(layer, name, lambda *_: None, False)


def _context_step(name: str, value: Any, checks: tuple[Check, ...]) -> Step:
    return Step("context", name, lambda: value, False, checks, stand_in=True, origin="derived")


class NoReply(Exception):
    """The HTTP client raised. Only the type is kept, since the text may hold a key in a URL."""


class WatchingRecorder(Recorder):
    """Never stops the program, and tells `ended` of each call as it ends."""

    def __init__(self, checks: CheckSet, ended: Callable[[Crossing], None]) -> None:
        super().__init__(_REPORTING, checks, None)
        self.clock = _clock
        self.ended = ended
        self.run: WatchedRun | None = None
        self.reported: set[tuple[Any, ...]] = set()

    def record(self, step: Step, args: Args, source: str | None, parent: Crossing | None) -> Any:
        """Crosses one of our own steps. Their values never change, so the trace needs no copy."""
        call = self._enter(step, (), {}, parent)
        call.inputs, call.stored_source = Held((args, {})), source
        try:
            output = step.body(*args)
        except BaseException as error:
            self._leave_by_error(call, error)
            raise
        call.result = Held(output)
        token = current_scope.set(self.aside)
        try:
            failures = [check.failure(output, call, self.trace) for check in call.spec.checks]
        finally:
            current_scope.reset(token)
        call.failed_checks, call.finished = tuple(filter(None, failures)), next(self.clock)
        # The step's body and checks hold the whole request.
        call.spec = _without_body(step.layer, step.name)
        self.ended(call)
        return output

    def _enter(
        self, declared: Step, args: Args, kwargs: Kwargs, parent: Crossing | None
    ) -> Crossing:
        self.open = self.open and len(self.trace) < 2 * MOST_CALLS
        return super()._enter(declared, args, kwargs, parent)

    def _leave(self, call: Crossing, output: Any, args: Args, kwargs: Kwargs) -> Any:
        output = super()._leave(call, output, args, kwargs)
        if call.finished is not None:
            self.ended(call)
        return output

    def _leave_by_error(self, call: Crossing, error: BaseException) -> None:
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
        """The steps of a second purpose begin with `side1:`, and so on."""
        known = (at for at, other in enumerate(self.purposes) if purpose.is_like(other))
        if (number := next(known, len(self.purposes))) == len(self.purposes):
            self.purposes.append(purpose)
        self.conversations.append(Conversation(self, purpose, f"side{number}:" if number else ""))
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

    def record_request(
        self, conversation: Conversation, parts: Parts, parent: Crossing | None
    ) -> None:
        """The conversation's latest request, as steps."""
        messages, prefix = conversation.turns.messages, conversation.prefix
        cross = partial(self._cross, conversation.source, parent)
        last_turn = with_results_from_text(messages, conversation.answered)
        cross_results({"messages": last_turn}, cross, prefix)
        history = conversation.turns.history
        if conversation.leading:
            is_same_agent = conversation.purpose.tools == set(parts["tools"])
            lost = conversation.leading if is_same_agent and not parts["instructions"] else ""
            parts = {**parts, "instructions": parts["instructions"] or lost}
            cross(_context_step(part_name("cut_off", prefix), lost, (_NONE_CUT_OFF,)))
        if len(history) < len(messages):
            conversation.leading = parts["instructions"]
        cross_parts(parts, cross, prefix)
        checks = tuple(STAND_IN_CHECKS) if conversation.is_whole else ()
        cross(_context_step(prefix + HISTORY, history, checks))

    def record_reply(
        self,
        name: str,
        source: str | None,
        parent: Crossing | None,
        messages: list[Message],
        request: Request,
        reply: ModelReply | BaseException | None,
        normal: Message | None,
    ) -> None:
        """`reply` is None where the program stopped reading before the answer was complete."""

        def replied(_: list[Message]) -> Any:
            if reply is None or not isinstance(reply, ModelReply | Exception):
                raise GeneratorExit
            if isinstance(reply, Exception):
                raise NoReply(type(reply).__name__)
            return normal or reply

        checks: Any = (_OnTheWire(reply, request),) if isinstance(reply, ModelReply) else ()
        try:
            self._cross(
                source,
                parent,
                Step("model", name, replied, False, checks, origin="derived"),
                messages,
            )
        except (NoReply, GeneratorExit) as error:
            error.__traceback__ = None

    def _cross(self, source: str | None, parent: Crossing | None, step: Step, *args: Any) -> Any:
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


class _OnTheWire(NamedTuple):
    """The stock checks of a reply read it as it came, where the trace has its normal form."""

    reply: ModelReply
    request: Request

    def failure(self, _output: Any, call: Call, trace: Trace) -> FailedCheck | None:
        sent = Call(call.layer, call.step, call.index, Held(((self.request,), {})), call.started)
        failures = (check.failure(self.reply, sent, trace) for check in WIRE_REPLY)
        return next(filter(None, failures), None)
