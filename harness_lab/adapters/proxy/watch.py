"""Turns what passes a proxy into calls of steps, in a bench's run or on their own."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from harness_lab.adapters.exchange_steps import Traffic
from harness_lab.chat.wire.model_request import HeldCalls
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.suites.behaviour import with_behaviour
from harness_lab.core.errors import UsageError
from harness_lab.core.records.finding import Diagnosis
from harness_lab.core.records.run import Run
from harness_lab.core.records.step import Body, Step
from harness_lab.core.records.step_name import HISTORY, REPLY
from harness_lab.runtime.examine import examine
from harness_lab.runtime.modes import MODES
from harness_lab.runtime.recorder import LiveCall, Recorder, Violation, recorder_of
from harness_lab.runtime.scope import Scope
from harness_lab.sweep.engine.cost import Metering
from harness_lab.sweep.faults.injection import Injection, InjectionPoint
from harness_lab.sweep.faults.model import Operator
from harness_lab.sweep.faults.wire_sites import fits


class RunEnded(Exception):
    """The bench has ended the run, so the proxy serves it no further."""


def in_a_trial(scope: Scope | None) -> bool:
    """Whether a bench has aimed a fault at this run."""
    hook = recorder.hook if (recorder := recorder_of(scope)) else None
    metering = getattr(hook, "__self__", None)
    return isinstance(metering, Metering) and metering._inner is not None


class ProxiedRun:
    """The run that a proxy reports to. Without one, steps are plain calls."""

    def __init__(self, scope: Scope | None) -> None:
        self._scope = scope
        recorder = scope.recorder if isinstance(scope, LiveCall) else scope
        self._recorder = recorder if isinstance(recorder, Recorder) else None
        if self._recorder is not None:
            self._recorder.checks = with_behaviour(self._recorder.checks)
        self.is_a_trial = in_a_trial(scope)
        # How the bench ended the run, to be raised again in the harness's own thread.
        self.ending: BaseException | None = None

    def traffic(self, held: HeldCalls) -> Traffic:
        """The conversations of this run."""
        if self._recorder is None:
            return Traffic(held)
        self._recorder.traffic = self._recorder.traffic or Traffic(held, self._recorder.trace)
        found: Traffic = self._recorder.traffic
        return found

    async def cross(self, step: Step, /, *args: Any) -> Any:
        """An output that fails a check is noted and still passed on: a proxy only watches."""
        if self._scope is None:
            return await step.body(*args)
        with self._passing_on() as despite:
            return await self._scope.cross_async(step, args, {})
        return despite[0]

    def cross_now(self, step: Step, /, *args: Any) -> Any:
        """As `cross`, for a step that is not async."""
        if self._scope is None:
            return step.body(*args)
        with self._passing_on() as despite:
            return self._scope.cross(step, args, {})
        return despite[0]

    @contextmanager
    def _passing_on(self) -> Iterator[list[Any]]:
        """Ends a `Violation`, and leaves in the list the output that it was about."""
        despite: list[Any] = []
        try:
            yield despite
        except Violation as violation:
            if violation.channel == "timeout" or self._recorder is None:
                raise
            calls = reversed(self._recorder.live_calls)
            despite.append(next(call for call in calls if call.error is violation).as_sent.output)
        except (Exception, asyncio.CancelledError):
            raise
        except BaseException as ending:
            self.ending = ending
            raise RunEnded("the bench has ended this run") from None

    def cannot_judge(self, reason: UsageError) -> None:
        """What follows is the proxy's own doing, and must not count for or against the harness."""
        if self._recorder is not None:
            self._recorder.misuse = reason


# Gives the watch for one request and its reply.
Watching = Callable[[], AbstractAsyncContextManager[ProxiedRun]]


@dataclass
class Standalone:
    """With no bench, each request is a run of its own, numbered from 0 as it arrives.

    The fault hits the requests in `calls`, or all if that is empty. `report` gets each request's
    number, its diagnosis, and the name of the operator if that changed anything.
    """

    report: Callable[[int, Diagnosis, str | None], None]
    checks: CheckSet
    fault: Operator | None = None
    calls: Collection[int] = ()
    seed: int = 0
    _numbers: "itertools.count[int]" = field(default_factory=itertools.count)

    @asynccontextmanager
    async def __call__(self) -> AsyncIterator[ProxiedRun]:
        number = next(self._numbers)
        fault = self.fault if number in self.calls or not self.calls else None
        injections: list[Injection] = []

        def hook(step: Step, index: int | None) -> Body:
            is_part = step.origin == "derived" and step.name not in map(str, (HISTORY, REPLY))
            # A fault with no step named keeps to the history and the reply.
            if fault is None or is_part or not fits(fault, step):
                return step.body
            injections.append(Injection(InjectionPoint(step.layer, step.name, fault, self.seed)))
            return injections[-1](step, index)

        recorder = Recorder(MODES["contract"], self.checks, hook)
        try:
            yield ProxiedRun(recorder)
        finally:
            injected = next((i.point.operator.name for i in injections if i.hits), None)
            self.report(number, await _diagnosis(recorder), injected)


async def _diagnosis(recorder: Recorder) -> Diagnosis:
    run = Run(None, recorder.mode.name, recorder.trace)
    run.findings = await examine(run, recorder, lambda work: work)
    if not run.faults and recorder.misuse is not None:
        return Diagnosis(None, message=str(recorder.misuse))
    if not run.faults and not all(call.succeeded for call in recorder.trace):
        return Diagnosis(None, message="the client left before the reply came")
    return run.diagnosis
