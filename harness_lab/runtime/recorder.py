"""The boundary during a run: records each call and applies its exit checks."""

import inspect
import itertools
import sys
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NoReturn

from harness_lab.checks.checkset import CheckSet
from harness_lab.core.errors import UsageError
from harness_lab.core.records.finding import Finding, is_fault
from harness_lab.core.records.step import Body, Step
from harness_lab.core.records.trace import NO_OUTPUT, Call, FailedCheck, Failure, Trace
from harness_lab.core.values.compare import same
from harness_lab.core.values.describe import describe_error
from harness_lab.core.values.snapshot import Shared, Snapshot, copy_of
from harness_lab.recorder.streams import STREAM_TYPES, Gathered, followed
from harness_lab.runtime.deadline import Overdue, await_with_deadline, call_with_deadline
from harness_lab.runtime.fallbacks import error_in_hand
from harness_lab.runtime.modes import Mode
from harness_lab.runtime.scope import (
    Args,
    BodyHook,
    Kwargs,
    await_within,
    call_within,
    current_scope,
)
from harness_lab.runtime.source_lines import source_of
from harness_lab.runtime.untraced import Untraced

_NO_INPUTS = Snapshot(((), {}))


class Violation(Exception):
    """A step's output failed a check, or the step timed out. Catch it to retry."""

    def __init__(self, message: str, layer: str = "", step: str = "", channel: str = "") -> None:
        super().__init__(message)
        self.layer = layer
        self.step = step
        self.channel = channel


class OutOfSteps(BaseException):
    """Ends a runaway loop. Not an `Exception`, so that the loop's own handlers let it through."""


class Recorder:
    """The scope of one run."""

    __slots__ = (
        "aside",
        "attached",
        "budget",
        "checks",
        "clock",
        "counters",
        "hook",
        "last_error",
        "last_snapshots",
        "misuse",
        "mode",
        "open",
        "other_findings",
        "other_modes",
        "overran",
        "streams",
        "trace",
        "traffic",
    )

    def __init__(
        self, mode: Mode, checks: CheckSet, hook: BodyHook | None, budget: int = sys.maxsize
    ) -> None:
        self.mode = mode
        # Less alert modes that the run is judged in too, the least alert first.
        self.other_modes: tuple[Mode, ...] = ()
        self.other_findings: dict[str, tuple[Finding, ...]] = {}
        self.checks = checks
        self.hook = hook
        self.trace = Trace()
        self.open = True
        self.last_error: BaseException | None = None
        self.last_snapshots: dict[tuple[str, str], Snapshot] = {}
        self.streams: tuple[_StepStream, ...] = ()
        self.budget = budget
        self.overran = False
        self.aside = Untraced(checks, hook)
        self.misuse: UsageError | None = None
        # Set by `hl.attach`, whose hooks on the whole process act only in its own runs.
        self.attached: Any = None
        # The conversations of the model calls that are taken from HTTP, once there is one.
        self.traffic: Any = None
        # `next` on a counter is atomic, so threads need no lock.
        self.clock = itertools.count()
        self.counters: dict[str, itertools.count[int]] = defaultdict(itertools.count)

    def body_of(self, step: Step, index: int | None) -> Body:
        return step.body if self.hook is None else self.hook(step, index)

    def cross(
        self, declared: Step, args: Args, kwargs: Kwargs, parent: "LiveCall | None" = None
    ) -> Any:
        if not self.open:
            return self._after_the_end(declared, args, kwargs)
        call = self._enter(declared, args, kwargs, parent)
        step = call.spec
        body = step.body if self.hook is None else self.hook(step, call.index)
        token = current_scope.set(call)
        try:
            if step.timeout is None or not call.checked:
                output = body(*args, **kwargs)
            elif self.mode.enforces:
                output = call_with_deadline(call, step.timeout, partial(body, *args, **kwargs))
            else:
                with _noting_lateness(call, step.timeout):
                    output = body(*args, **kwargs)
        except BaseException as error:
            self._leave_by_error(call, error)
            raise
        finally:
            current_scope.reset(token)
        return self._leave(call, output, args, kwargs)

    async def cross_async(
        self, declared: Step, args: Args, kwargs: Kwargs, parent: "LiveCall | None" = None
    ) -> Any:
        if not self.open:
            return await self._after_the_end(declared, args, kwargs)
        call = self._enter(declared, args, kwargs, parent)
        step = call.spec
        body = self.body_of(step, call.index)
        token = current_scope.set(call)
        try:
            if step.timeout is None or not call.checked:
                output = await body(*args, **kwargs)
            elif self.mode.enforces:
                output = await await_with_deadline(call, step.timeout, body(*args, **kwargs))
            else:
                with _noting_lateness(call, step.timeout):
                    output = await body(*args, **kwargs)
        except BaseException as error:
            self._leave_by_error(call, error)
            raise
        finally:
            current_scope.reset(token)
        return self._leave(call, output, args, kwargs)

    def _after_the_end(self, declared: Step, args: Args, kwargs: Kwargs) -> Any:
        """A call from a thread or task that the run left behind."""
        if self.overran:
            raise OutOfSteps
        return self.aside.cross(declared, args, kwargs)

    def _enter(
        self, declared: Step, args: Args, kwargs: Kwargs, parent: "LiveCall | None"
    ) -> "LiveCall":
        if len(self.trace) >= self.budget:
            self.overran = True
            raise OutOfSteps
        try:
            step = self.checks.resolve(declared)
        except UsageError as error:
            self.misuse = error
            raise
        index = next(self.counters[step.name])
        inputs = _NO_INPUTS
        if args or kwargs:
            inputs = (Shared if step.shares_values else Snapshot)((args, kwargs))
        call = LiveCall(step.layer, step.name, index, inputs, next(self.clock), parent)
        call.spec = step
        if index and type(inputs) is not Shared and inputs is not _NO_INPUTS:
            self._share_with_last(step.name, "inputs", inputs)
        call.stand_in, call.origin = step.stand_in, step.origin
        call.recorder = self
        call.checked = self.mode.observes or step.layer in self.mode.checked_layers
        call.error = None
        call.changed_inputs = False
        call.given = args
        call.handling = None if self.last_error is None else error_in_hand(self.last_error)
        if step.shown_as is not None:
            call.wire = Call(step.layer, step.name, index, inputs, call.started)
            call.inputs = Shared((step.shown_arguments, {}))
        self.trace.append(call)
        return call

    def _leave(self, call: "LiveCall", output: Any, args: Args, kwargs: Kwargs) -> Any:
        if type(output) in STREAM_TYPES:
            call.stream = type(output)
            self.streams += (follower := _StepStream(call, args, kwargs),)
            return followed(output, follower)
        if type(output) is Gathered:
            self.streams += (follower := _StepStream(call, args, kwargs, output.gather),)
            return followed(output.stream, follower)
        step = call.spec
        call.result = (Shared if step.shares_values else Snapshot)(output)
        if call.index and not step.shares_values and type(output) is not str:
            self._share_with_last(step.name, "output", call.result)
        if step.shown_as is not None:
            call.as_sent.result, call.result = call.result, Shared(step.shown_as(output))
        elif step.passes_on:
            call.inputs = Snapshot(((output,), {}))
        elif step.costly or (call.parent is not None and self.mode.replay != "never"):
            call.changed_inputs = _changed_since(call.inputs, (args, kwargs))
        if step.rejects is None and not (call.checked and step.checks):
            call.finished = next(self.clock)
            return output
        # A step that a check calls is no part of the harness's run.
        token = current_scope.set(self.aside)
        try:
            for check in step.checks if call.checked else ():
                if (failed := check.failure(output, call, self.trace)) is None:
                    continue
                if self.mode.enforces and is_fault(failed.reason):
                    self._violate(call, failed)
                call.failed_checks += (failed,)
            if step.rejects is not None:
                call.rejected = step.says_no(output)
        finally:
            current_scope.reset(token)
        call.finished = next(self.clock)
        return output

    def _share_with_last(self, step: str, side: str, snapshot: Snapshot) -> None:
        """A step that is given a growing history would otherwise keep all of it on every call."""
        snapshot.share_with(self.last_snapshots.get((step, side), NO_OUTPUT))
        self.last_snapshots[step, side] = snapshot

    def _leave_by_error(self, call: "LiveCall", error: BaseException) -> None:
        if isinstance(error, Overdue) and error.owner is call:
            self._violate(call, _timed_out(call))
        call.error = self.last_error = error
        call.raised = type(error).__name__
        if isinstance(error, Exception) and not self._is_control_flow(call, error):
            detail = describe_error(error) if self.mode.explains else call.raised
            call.failure = Failure("traceback", f"raised {detail}")
        call.finished = next(self.clock)

    def _is_control_flow(self, call: "LiveCall", error: Exception) -> bool:
        """It stays control flow on its way out through the steps that enclose its source."""
        if isinstance(error, call.spec.raises):
            return True
        return self.trace[-1] is not call and any(
            inner.parent is call and inner.error is error and inner.failure is None
            for inner in self.live_calls
        )

    def _violate(self, call: "LiveCall", failed: FailedCheck) -> NoReturn:
        call.failed_checks += (failed,)
        failure = call.failure = Failure(failed.channel, failed.message)
        call.error = self.last_error = Violation(
            f"step {call.step!r} ({call.layer}): {failure.message}",
            call.layer,
            call.step,
            failure.channel,
        )
        call.finished = next(self.clock)
        raise call.error from None

    @property
    def live_calls(self) -> "list[LiveCall]":
        return self.trace  # type: ignore[return-value]


class LiveCall(Call):
    """A call of a live run, and the scope of the steps nested in it."""

    __slots__ = (
        "changed_inputs",
        "checked",
        "error",
        "given",
        "handling",
        "recorder",
        "spec",
        "steered",
    )

    spec: Step
    recorder: Recorder
    checked: bool
    error: BaseException | None
    changed_inputs: bool
    # The arguments themselves, and the failure that the caller was making up for.
    given: Args
    handling: BaseException | None
    # For a stream: whether its reader sent anything in, so that its inputs do not explain it.
    steered: bool

    @property
    def source(self) -> str | None:
        return self.stored_source or source_of(self.spec)

    def cross(self, declared: Step, args: Args, kwargs: Kwargs) -> Any:
        return self.recorder.cross(declared, args, kwargs, self)

    async def cross_async(self, declared: Step, args: Args, kwargs: Kwargs) -> Any:
        return await self.recorder.cross_async(declared, args, kwargs, self)


class _StepStream:
    """The rest of a call that returned a generator. Its timeout counts only the stream's time."""

    def __init__(
        self, call: LiveCall, args: Args, kwargs: Kwargs, gather: Body | None = None
    ) -> None:
        self._gather = gather
        self._call, self._recorder, self._inputs = call, call.recorder, (args, kwargs)
        self._items: list[Any] = []
        self._last_item_at = call.started
        self._time_left = call.spec.timeout if call.checked else None
        call.steered = False

    def resume(self, advance: Callable[[Any], Any], sent: Any) -> Any:
        with self._resuming(sent) as seconds:
            if seconds is None:
                return call_within(self._call, advance, sent)
            work = partial(call_within, self._call, advance, sent)
            return call_with_deadline(self._call, seconds, work)

    async def resume_async(self, advance: Callable[[Any], Awaitable[Any]], sent: Any) -> Any:
        with self._resuming(sent) as seconds:
            work = await_within(self._call, advance(sent))
            return await (
                work if seconds is None else await_with_deadline(self._call, seconds, work)
            )

    @contextmanager
    def _resuming(self, sent: Any) -> Iterator[float | None]:
        self._call.steered |= sent is not None
        start, left = time.monotonic(), self._time_left
        enforced = self._recorder.mode.enforces and self._recorder.open
        try:
            yield max(left, 1e-6) if left is not None and enforced else None
        finally:
            if left is not None:
                self._time_left = left - (time.monotonic() - start)

    @property
    def _is_live(self) -> bool:
        return self._recorder.open and self._call.finished is None

    @property
    def _output(self) -> Any:
        return self._items if self._gather is None else self._gather(self._items)

    def yielded(self, item: Any) -> None:
        if self._is_live:
            self._items.append(copy_of(item) if self._gather is None else item)
            self._last_item_at = next(self._recorder.clock)

    def ended(self) -> None:
        if self._is_live:
            if (self._time_left or 0) < 0 and not self._recorder.mode.enforces:
                self._call.failed_checks += (_timed_out(self._call),)
            self._recorder._leave(self._call, self._output, *self._inputs)

    def failed(self, error: BaseException) -> None:
        if self._is_live:
            self._call.result = Snapshot(self._output)
            self._recorder._leave_by_error(self._call, error)

    def closed(self) -> None:
        """A bad item may be why the reader stopped, so the call counts as over at its last item."""
        if not self._is_live:
            return
        call = self._call
        call.result, call.raised = Snapshot(self._output), GeneratorExit.__name__
        with suppress(Violation):
            for check in call.spec.checks if call.checked and self._gather is None else ():
                if check.by_item and (failed := check.failure(self._items, call, Trace())):
                    self._recorder._violate(call, failed)
        call.finished = self._last_item_at


def recorder_of(scope: object) -> Recorder | None:
    """The run that a scope records into, if it records."""
    if isinstance(scope, LiveCall):
        return scope.recorder
    return scope if isinstance(scope, Recorder) else None


def output_may_go_ahead() -> bool:
    """Asked inside a step's body: whether its caller will get the very output that it gives."""
    call = current_scope.get()
    if not isinstance(call, LiveCall):
        return call is None
    body = call.recorder.body_of(call.spec, call.index)
    return bool(inspect.unwrap(body) is inspect.unwrap(call.spec.body))


def steps_in(trace: Trace) -> dict[str, Step]:
    """The steps that a live run called, by name, in the order of their first calls."""
    steps: dict[str, Step] = {}
    for call in trace:
        if isinstance(call, LiveCall):
            first = steps.setdefault(call.step, call.spec)
            if first is not call.spec and first.identity != call.spec.identity:
                raise UsageError(
                    f"two steps are named {call.step!r} (layers {first.layer} and {call.layer}); "
                    "give one another name with step="
                )
    return steps


def _timed_out(call: LiveCall) -> FailedCheck:
    return FailedCheck.of_timeout(call.spec.timeout)


@contextmanager
def _noting_lateness(call: LiveCall, seconds: float) -> Iterator[None]:
    due = time.monotonic() + seconds
    yield
    if time.monotonic() > due:
        call.failed_checks += (_timed_out(call),)


def _changed_since(before: Snapshot, now: Any) -> bool:
    return not (before.identical_to(Snapshot(now)) or same(before.restore(), now))
