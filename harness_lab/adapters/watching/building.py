"""Makes one run of its recorded events, and applies checks to it. No code of the program runs."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from harness_lab.adapters.exchange_steps import cross_exchange, reply_step
from harness_lab.chat.recording.agents import Agent, name_of
from harness_lab.chat.recording.events import Function
from harness_lab.chat.recording.threads import Placed, Thread
from harness_lab.chat.request import Request
from harness_lab.chat.wire.model_reply import ModelReply, ends_stream
from harness_lab.checks.checkset import CheckSet
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.recorded import Recorded
from harness_lab.core.records.run import Run
from harness_lab.core.records.step import Step
from harness_lab.core.records.trace import FailedCheck, Failure, Trace
from harness_lab.core.values.snapshot import Held
from harness_lab.runtime.modes import BARE, MODES
from harness_lab.runtime.recorder import LiveCall, Recorder
from harness_lab.runtime.running import findings_of
from harness_lab.runtime.scope import Args, call_within

_REPORTING = replace(MODES["contract"], enforces=False)


class NoReply(Exception):
    """The HTTP client raised."""


class RecordedError(Exception):
    """Stands for an exception of the program's, of which the recording has a description."""


@lru_cache(maxsize=1024)
def _without_body(layer: str, name: str) -> Step:
    return Step(layer, name, lambda *_: None, False)


class RunBuilder:
    """Takes the beginnings and ends of events in their order. Without `checks` it only records.

    `ended` is told of each call as it ends.
    """

    def __init__(
        self, checks: CheckSet | None, ended: Callable[[LiveCall], None] = lambda _: None
    ) -> None:
        self._recorder = Recorder(_REPORTING if checks else BARE, checks or CheckSet.of(None), None)
        self._ended = ended
        self._leading: dict[Thread, str] = {}
        self._errors: dict[tuple[Any, ...], RecordedError] = {}
        # By the ids of their events.
        self.calls: dict[str, LiveCall] = {}

    @property
    def trace(self) -> Trace:
        return self._recorder.trace

    def tick(self) -> int:
        return next(self._recorder.clock)

    def begin_exchange(self, placed: Placed, agent: Agent) -> None:
        event, exchange, thread = placed
        conversation = exchange.conversation
        conversation.agent, conversation.leading = agent.prefix, self._leading.get(thread, "")
        recorded = Recorded(event.began, event.began, name_of(placed), agent.role, event.served)
        cross_exchange(exchange, partial(self._cross, placed, recorded), self.trace)
        self._leading[thread] = conversation.leading

    def end_exchange(self, placed: Placed, agent: Agent) -> None:
        event, exchange, _ = placed
        reply = exchange.reply
        is_abandoned = _was_given_up(placed)

        def replied(_: Request) -> Any:
            if is_abandoned:
                raise GeneratorExit
            if reply is None or event.error:
                raise NoReply(event.error)
            return reply

        recorded = Recorded(event.began, event.ended, name_of(placed), agent.role, event.served)
        recorded = recorded._replace(request=event.request, reply=reply, doubt=event.doubt)
        step = reply_step(exchange, replied, is_async=False)
        self._cross(
            placed, recorded._replace(is_abandoned=is_abandoned), step, exchange.request.body
        )

    def _cross(self, placed: Placed, recorded: Recorded, step: Step, *args: Any) -> Any:
        """Recorded values never change, so the trace needs no copy."""
        call = self._recorder._enter(step, (), {}, self.calls.get(placed.event.parent or ""))
        call.as_sent.inputs, call.recorded = Held((args, {})), recorded
        call.stored_source = placed.event.source
        try:
            output = step.body(*args)
        except (NoReply, GeneratorExit) as error:
            self._recorder._leave_by_error(call, error.with_traceback(None))
            output = None
        else:
            shown = output if step.shown_as is None else step.shown_as(output)
            call.as_sent.result, call.result = Held(output), Held(shown)
            self._check(call, shown)
        self._ended(call)
        # These hold the whole request.
        call.wire, call.spec = None, _without_body(step.layer, step.name)
        return output

    def begin_step(self, event: Function, given: tuple[Args, dict[str, Any]] | None = None) -> None:
        """`given` are the real arguments, in a live process."""
        step = _without_body(event.layer, event.name)
        call = self._recorder._enter(step, (), {}, self.calls.get(event.parent or ""))
        call.inputs, call.stored_source = Held(given or arguments_of(event)), event.source
        call.recorded = Recorded(event.began, event.ended, is_abandoned=event.cancelled)
        self.calls[event.id] = call

    def end_step(self, event: Function, output: Any) -> None:
        call = self.calls[event.id]
        call.result, call.raised, call.rejected = Held(output), event.raised, event.rejected
        if event.text is not None:
            call.error = self.error_of(event)
            call.failure = Failure("traceback", f"raised {event.described}")
            call.stored_source = event.line_that_raised or event.source
        if event.raised is None:
            call.failed_checks = tuple(map(FailedCheck.from_dict, event.failed))
            self._check(call, output)
        call.finished = self.tick()
        self._ended(call)

    def error_of(self, event: Any) -> RecordedError:
        """One object for an exception that passes through several steps."""
        key = event.raised, event.text, event.line_that_raised
        return self._errors.setdefault(key, RecordedError(event.described))

    def _check(self, call: LiveCall, output: Any) -> None:
        for check in call.spec.checks if call.checked else ():
            if failed := call_within(self._recorder.aside, check.failure, output, call, self.trace):
                call.failed_checks += (failed,)
        if call.spec.rejects is not None:
            call.rejected = call.spec.says_no(output)
        call.finished = self.tick()

    def findings_in(self, run: Run) -> tuple[Finding, ...]:
        if not self._recorder.mode.observes:
            return ()
        sources = {(call.step, call.index): call.source for call in run.trace}
        return tuple(
            replace(found, source=found.source or sources.get((found.step or "", found.call or 0)))
            for found in findings_of(run, self._recorder)
        )


def arguments_of(event: Function) -> tuple[Args, dict[str, Any]]:
    by_place = tuple(value for name, value in event.args.items() if name.isdecimal())
    return by_place, {name: value for name, value in event.args.items() if not name.isdecimal()}


def _was_given_up(placed: Placed) -> bool:
    """An SDK also stops reading at an event that brings an error."""
    event, reply = placed.event, placed.exchange.reply
    if not (event.cancelled or event.left_early):
        return False
    if not isinstance(reply, ModelReply):
        return True
    is_over = reply.finish_reason is not None or any(map(ends_stream, reply.events))
    return reply.status == 200 and not is_over
