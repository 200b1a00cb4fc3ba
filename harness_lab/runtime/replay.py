"""Calls steps again: step replay from their recorded inputs, and canaries that they must reject."""

from collections.abc import Awaitable, Callable
from functools import partial
from types import CoroutineType, GeneratorType
from typing import Any

from harness_lab.core.records.finding import Finding
from harness_lab.core.records.step import Body, Step
from harness_lab.core.records.trace import Call
from harness_lab.core.values.compare import Difference, first_difference, same
from harness_lab.core.values.describe import brief
from harness_lab.core.values.paths import format_path
from harness_lab.core.values.snapshot import Snapshot, copy_of
from harness_lab.recorder.streams import STREAM_TYPES, collected, stream_of
from harness_lab.runtime.deadline import Overdue, await_with_deadline, call_with_deadline
from harness_lab.runtime.recorder import LiveCall, Recorder
from harness_lab.runtime.scope import Args, Kwargs, Scope, current_scope

# How to wait for an async step: on the caller's event loop, or on a new one.
Wait = Callable[[Awaitable[Any]], Awaitable[Any]]

_NO_EVIDENCE = object()


class _Abandon(BaseException):
    """Not an `Exception`, so that the step's own handlers do not swallow it."""


async def call_again(
    step: Step, body: Body, args: Args, kwargs: Kwargs, scope: Scope, wait: Wait
) -> Any:
    """An extra call, outside the trace. The step's timeout still bounds it. A stream is read."""

    def bounded(work: Callable[[], Any]) -> Any:
        return work() if step.timeout is None else call_with_deadline(scope, step.timeout, work)

    token = current_scope.set(scope)
    try:
        output = bounded(partial(body, *args, **kwargs))
        while type(output) is CoroutineType or type(output) in STREAM_TYPES:
            if type(output) is GeneratorType:
                return bounded(partial(list, output))
            if type(output) is not CoroutineType:
                output = collected(output)
            if step.timeout is not None:
                output = await_with_deadline(scope, step.timeout, output)
            output = await wait(output)
        return output
    finally:
        current_scope.reset(token)


async def first_divergence(
    recorder: Recorder, calls: list[LiveCall], surfaced_in: str | None, wait: Wait
) -> Finding | None:
    nested: dict[Call, list[LiveCall]] = {}
    for call in recorder.live_calls:
        if call.parent is not None:
            nested.setdefault(call.parent, []).append(call)
    for call in calls:
        replayable = call.spec.reference is not None or (call.spec.pure and not call.spec.passes_on)
        if call.stream is not None and call.steered:
            continue
        if call.wire or not (
            replayable and call.succeeded and call.inputs.faithful and call.result.faithful
        ):
            continue
        if difference := await _divergence(call, nested.get(call, []), wait):
            return _finding(call, difference, surfaced_in)
    return None


def _finding(call: LiveCall, difference: Difference, surfaced_in: str | None) -> Finding:
    has_reference = call.spec.reference is not None
    rule = "reference" if has_reference else "re-run"
    message, field, actual, expected = "", None, None, None
    if call.recorder.mode.explains:
        other = "its reference" if has_reference else "two re-runs"
        message = f"differs from {other} {difference.describe('recorded', rule)}"
        inner = difference.innermost
        field, (actual, expected) = format_path(inner.path), map(brief, inner.sides)
    return Finding(
        True,
        call.layer,
        call.step,
        call.index,
        "replay",
        surfaced_in,
        message=message,
        rule=rule,
        field=field,
        expected=expected,
        actual=actual,
    )


async def _divergence(call: LiveCall, nested: list[LiveCall], wait: Wait) -> Difference | None:
    again = await _recompute(call, nested, wait)
    if again is _NO_EVIDENCE or (call.spec.shares_values and again is call.result.read()):
        return None
    if call.result.identical_to(first_rerun := Snapshot(again)):
        return None
    difference = first_difference(call.output, again)
    if difference is None or call.spec.reference is not None:
        return difference
    # A step that disagrees with itself is noisy, not guilty.
    return difference if same(first_rerun.restore(), await _recompute(call, nested, wait)) else None


async def _recompute(call: LiveCall, nested: list[LiveCall], wait: Wait) -> Any:
    step = call.spec
    # A reference is the user's code, which may change what it is given.
    args, kwargs = call.inputs.restore() if step.reference else call.inputs.read()
    if not call.inputs.faithful:
        return _NO_EVIDENCE
    scope = _Replaying(call.recorder, nested)
    body = step.reference or call.recorder.body_of(step, None)
    try:
        output = await call_again(step, body, args, kwargs, scope, wait)
    except (Exception, _Abandon, Overdue, BaseExceptionGroup):
        return _NO_EVIDENCE
    return _NO_EVIDENCE if scope.abandoned else output


class _Replaying:
    """The scope of one recomputation: nested steps answer from the record."""

    __slots__ = ("_unused", "abandoned", "recorder")

    def __init__(self, recorder: Recorder, nested: list[LiveCall]) -> None:
        self.recorder = recorder
        self._unused = list(nested)
        self.abandoned = False

    def cross(self, declared: Step, args: Args, kwargs: Kwargs) -> Any:
        if recorded := self._take(declared.name, args, kwargs):
            return _recorded_result(recorded)
        return self._new_call(declared)(*args, **kwargs)

    async def cross_async(self, declared: Step, args: Args, kwargs: Kwargs) -> Any:
        if recorded := self._take(declared.name, args, kwargs):
            return _recorded_result(recorded)
        return await self._new_call(declared)(*args, **kwargs)

    def _take(self, step: str, args: Args, kwargs: Kwargs) -> LiveCall | None:
        for call in list(self._unused):
            # A record cannot stand in for a call that worked by changing its arguments.
            usable = call.finished is not None and call.result.faithful and not call.changed_inputs
            if usable and call.step == step and same(call.as_sent.inputs.restore(), (args, kwargs)):
                self._unused.remove(call)
                return call
        return None

    def _new_call(self, declared: Step) -> Body:
        step = self.recorder.checks.resolve(declared)
        if not step.pure:
            self.abandoned = True
            raise _Abandon
        return self.recorder.body_of(step, None)


def _recorded_result(call: LiveCall) -> Any:
    if call.stream is not None:
        if call.steered or not call.succeeded:
            raise _Abandon
        return stream_of(call.output, call.stream)
    if call.error is None:
        return call.as_sent.output
    raise call.error if isinstance(call.error, Exception) else _Abandon


async def first_passed_canary(recorder: Recorder, wait: Wait) -> Finding | None:
    first_calls: dict[str, LiveCall] = {}
    for call in recorder.live_calls:
        if call.spec.canaries:
            first_calls.setdefault(call.step, call)
    for call in first_calls.values():
        for canary in call.spec.canaries:
            if message := await _passes(call, canary, wait):
                return Finding(
                    True, call.layer, call.step, channel="canary", message=message, rule="canary"
                )
    return None


async def _passes(call: LiveCall, canary: Args, wait: Wait) -> str | None:
    step = call.spec
    args = (*(call.args[:1] if step.is_method else ()), *copy_of(canary))
    body = call.recorder.body_of(step, None)
    try:
        output = await call_again(step, body, args, {}, call.recorder.aside, wait)
    except (Exception, Overdue):
        return None
    if step.says_no(output):
        return None
    return f"did not reject the canary {brief(canary, 120)}: answered {brief(output)}"
