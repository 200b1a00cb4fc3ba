"""One code fault in one run: the hook, and the switch that only the guilty step turns."""

import contextlib
import mmap
import time
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from pathlib import Path
from types import CoroutineType
from typing import Any

from harness_lab.core.records.step import Body, Step
from harness_lab.recorder.streams import STREAM_TYPES, followed
from harness_lab.runtime.deadline import Overdue
from harness_lab.runtime.recorder import LiveCall, Recorder, recorder_of
from harness_lab.runtime.scope import Args, Kwargs, await_within, call_within, current_scope
from harness_lab.sweep.faults.code.reach import Reach
from harness_lab.sweep.faults.code.source import Mutant
from harness_lab.sweep.faults.code.switches import mutating
from harness_lab.sweep.faults.injection import Injection, InjectionPoint

_SPARE_TICKS, _TICKS_PER_CLEAN_TICK = 200_000, 100
_SPARE_SECONDS, _SECONDS_PER_CLEAN_SECOND = 5.0, 20
_SPARE_BYTES = 512 << 20
_SECONDS_BETWEEN_LOOKS = 0.002
_MEMORY_FILE = Path("/proc/self/statm")


class Limits:
    """Counting the rounds of loops ends most runaways at once, and alike on any machine."""

    def __init__(self, clean_ticks: int, clean_seconds: float) -> None:
        self.seconds = _SPARE_SECONDS + _SECONDS_PER_CLEAN_SECOND * clean_seconds
        self.passed = False
        self._ticks_left = _SPARE_TICKS + _TICKS_PER_CLEAN_TICK * clean_ticks
        self._looked_at = time.monotonic()
        self._due = self._looked_at + self.seconds
        self._most_bytes = _bytes_in_use() + _SPARE_BYTES

    def allow_a_round(self) -> bool:
        self._ticks_left -= 1
        if (now := time.monotonic()) - self._looked_at > _SECONDS_BETWEEN_LOOKS:
            self._looked_at = now
            self.passed |= now > self._due or _bytes_in_use() > self._most_bytes
        self.passed |= self._ticks_left < 0
        return not self.passed


def _bytes_in_use() -> int:
    """0 where the system does not say."""
    try:
        return int(_MEMORY_FILE.read_bytes().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0


class Mutation(Injection):
    """`hits` are the calls in which the changed code ran."""

    __slots__ = ("_mutant", "_reach", "_recorder", "limits")

    def __init__(self, point: InjectionPoint, mutant: Mutant, reach: Reach) -> None:
        super().__init__(point)
        self._mutant, self._reach = mutant, reach
        # Another thread may be running the same functions, in a run of its own.
        self._recorder: Recorder | None = None
        self.limits = Limits(reach.ticks, reach.seconds)

    def in_place(self) -> contextlib.AbstractContextManager[None]:
        return mutating(self._reach.program, self._mutant, self)

    def __call__(self, step: Step, index: int | None) -> Body:
        """A recorded call is known by its scope. Replay and canaries get the slip from here."""
        if index is not None:
            self._recorder = recorder_of(current_scope.get()) or self._recorder
        if index is not None or step.name != self.point.step:
            return step.body

        @wraps(step.body)
        def body(*args: Any, **kwargs: Any) -> Any:
            return _ExtraCall(current_scope.get()).of(partial(step.body, *args, **kwargs))

        return body

    def turn(self, file: str, place: int) -> bool:
        call = current_scope.get()
        if not isinstance(call, LiveCall):
            return isinstance(call, _ExtraCall)
        if call.step != self.point.step or call.recorder is not self._recorder:
            return False
        self.reached = True
        if not self.hits or self.hits[-1][0] != call.index:
            self.hits.append((call.index, ()))
        return True

    def tick(self) -> None:
        # The tear-down has another scope, and must run to its end.
        scope = current_scope.get()
        in_run = self._recorder is not None and recorder_of(scope) is self._recorder
        if (in_run or isinstance(scope, _ExtraCall)) and not self.limits.allow_a_round():
            raise Overdue(self)


class _ExtraCall:
    """The scope of the guilty step's own code in a call that is not recorded.

    Threads inherit it. The steps that it calls get the scope that it stands in for.
    """

    def __init__(self, outer: Any) -> None:
        self._outer = outer

    def of(self, work: Callable[[], Any]) -> Any:
        return self._kept_inside(call_within(self, work))

    def _kept_inside(self, output: Any) -> Any:
        if type(output) is CoroutineType:
            return self._awaited(output)
        return followed(output, self) if type(output) in STREAM_TYPES else output

    async def _awaited(self, work: Awaitable[Any]) -> Any:
        return self._kept_inside(await await_within(self, work))

    def cross(self, declared: Step, args: Args, kwargs: Kwargs) -> Any:
        return call_within(self._outer, self._outer.cross, declared, args, kwargs)

    async def cross_async(self, declared: Step, args: Args, kwargs: Kwargs) -> Any:
        return await await_within(self._outer, self._outer.cross_async(declared, args, kwargs))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._outer, name)

    def resume(self, advance: Callable[[Any], Any], sent: Any) -> Any:
        return call_within(self, advance, sent)

    async def resume_async(self, advance: Callable[[Any], Awaitable[Any]], sent: Any) -> Any:
        return await await_within(self, advance(sent))

    def _ignore(self, *_: Any) -> None:
        pass

    yielded = ended = failed = closed = _ignore
