"""Calls of costly steps: counts them, caps them, and answers them from the clean run."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any

from harness_lab.records.step import Body, Step
from harness_lab.records.trace import Trace
from harness_lab.runtime.recorder import Crossing
from harness_lab.runtime.scope import BodyHook
from harness_lab.values.compare import same
from harness_lab.values.snapshot import Snapshot


class CapReached(BaseException):
    """A live call was refused. Not an `Exception`, so that the harness does not retry it."""


@dataclass(slots=True)
class Allowance:
    """The live calls of one sweep, over all its workers."""

    limit: int | None = None
    spent: int = 0

    @property
    def left(self) -> int | None:
        return None if self.limit is None else self.limit - self.spent

    def permit(self) -> bool:
        if self.left == 0:
            return False
        self.spent += 1
        return True


class Meter:
    """Counts the calls of costly steps in this process. `permit` is asked before each live one."""

    def __init__(self, permit: Callable[[], bool] | None = None) -> None:
        self.made = 0
        self.saved = 0
        self.refused = False
        self._permit = permit
        self._lock = threading.Lock()

    def note_live_call(self) -> None:
        with self._lock:
            if self.refused or not (self._permit is None or self._permit()):
                self.refused = True
                raise CapReached
            self.made += 1

    def note_saved_call(self) -> None:
        with self._lock:
            self.saved += 1

    def take_counts(self) -> tuple[int, int]:
        """The calls made and saved since it was last asked."""
        counts = self.made, self.saved
        self.made = self.saved = 0
        return counts


@dataclass(eq=False, slots=True)
class _Answers:
    """What one step answered to one input, in order. None is an answer that cannot be reused."""

    inputs: Any
    outputs: list[Snapshot | None] = field(default_factory=list)


class Recording:
    """The costly calls of one clean run."""

    def __init__(self, trace: Trace, varying_steps: Collection[str]) -> None:
        self._varying_steps = varying_steps
        self._by_step: dict[str, list[_Answers]] = defaultdict(list)
        callers = {call.parent for call in trace}
        for call in trace:
            if isinstance(call, Crossing) and call.spec.costly and call.inputs.faithful:
                inputs = call.inputs.restore()
                if (answers := self.answers_to(call.step, inputs)) is None:
                    self._by_step[call.step].append(answers := _Answers(inputs))
                # Calling other steps and changing an argument are effects, whatever was declared.
                has_effects = call in callers or call.changed_inputs
                returned = call.finished is not None and call.raised is None and not call.timed_out
                usable = returned and call.result.faithful and not (has_effects or call.stream)
                answers.outputs.append(call.result if usable else None)

    def answers_to(self, step: str, inputs: Any) -> _Answers | None:
        return next((a for a in self._by_step.get(step, ()) if same(a.inputs, inputs)), None)

    def output(self, step: str, answers: _Answers, occurrence: int) -> Snapshot | None:
        if occurrence < len(answers.outputs):
            return answers.outputs[occurrence]
        # A retry of a step that varies deserves a new sample.
        steady = len(answers.outputs) == 1 and step not in self._varying_steps
        return answers.outputs[0] if steady else None


class Metering:
    """`body_of` is the hook of one run. A fault damages a reused output as it would a live one."""

    __slots__ = ("_inner", "_meter", "_recording", "_used")

    def __init__(
        self, meter: Meter, inner: BodyHook | None = None, recording: Recording | None = None
    ) -> None:
        self._meter = meter
        self._inner = inner
        self._recording = recording
        self._used: Counter[_Answers] | None = None

    def body_of(self, step: Step, index: int | None) -> Body:
        if step.costly:
            # Replay and canaries always call live: the clean run is the bench's knowledge.
            step = replace(
                step, body=self._metered(step, may_reuse=index is not None and step.reusable)
            )
        return step.body if self._inner is None else self._inner(step, index)

    def _metered(self, step: Step, may_reuse: bool) -> Body:
        def recorded(inputs: Any) -> Snapshot | None:
            output = self._take(step.name, inputs) if may_reuse else None
            if output is None:
                self._meter.note_live_call()
            else:
                self._meter.note_saved_call()
            return output

        def body(*args: Any, **kwargs: Any) -> Any:
            output = recorded((args, kwargs))
            return step.body(*args, **kwargs) if output is None else output.restore()

        async def async_body(*args: Any, **kwargs: Any) -> Any:
            output = recorded((args, kwargs))
            return await step.body(*args, **kwargs) if output is None else output.restore()

        return wraps(step.body)(async_body if step.is_async else body)

    def _take(self, step: str, inputs: Any) -> Snapshot | None:
        if self._recording is None or not (answers := self._recording.answers_to(step, inputs)):
            return None
        if self._used is None:
            self._used = Counter()
        self._used[answers] += 1
        return self._recording.output(step, answers, self._used[answers] - 1)
