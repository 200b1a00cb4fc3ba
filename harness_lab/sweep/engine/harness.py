"""A harness under test, and what counts as its answer."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, ClassVar, NamedTuple

from harness_lab.chat.tasks import LoggedCase
from harness_lab.checks.checkset import CheckSet
from harness_lab.core.errors import UsageError
from harness_lab.core.records.finding import Channel, Finding
from harness_lab.core.records.run import AnsweredRun, Run
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.describe import brief, describe_error
from harness_lab.core.values.places import users_code
from harness_lab.core.values.snapshot import Snapshot, copy_of
from harness_lab.recorder.effects.watching import listen_for_effects, stopping_effects
from harness_lab.runtime.deadline import call_with_deadline
from harness_lab.runtime.effects.guard import (
    RunGuard,
    RunRefused,
    allowed_by_environment,
)
from harness_lab.runtime.effects.model_calls import listen_for_model_calls
from harness_lab.runtime.modes import BARE, Mode
from harness_lab.runtime.recorder import OutOfSteps
from harness_lab.runtime.running import Entry, block_on, execute
from harness_lab.runtime.scope import BodyHook, call_within
from harness_lab.runtime.untraced import Untraced
from harness_lab.sweep.engine.cost import (
    Allowance,
    CallCap,
    CapReached,
    Meter,
    Metering,
    OutOfCalls,
    Terms,
)

CLEAN_STEP_BUDGET = 10_000
# A logged conversation is no endless loop, however long it is.
_STEPS_PER_LOGGED_MESSAGE = 10

Fixture = Callable[[Any], Any]


class EndedBy(NamedTuple):
    """The answer of a run that an exception ended."""

    exception: str


class Unreadable(NamedTuple):
    """The answer of a run whose output the bench's `answer` function could not read."""

    reason: str


class RunListener:
    """Told when the user's code starts and stops, so that a deadline covers nothing else."""

    has_deadline = False

    def run_starts(self) -> None:
        pass

    def run_ends(self) -> None:
        pass


@dataclass(frozen=True, slots=True)
class Harness:
    """The user's program with its checks and fixtures. Every run of a bench goes through it."""

    # Whether its model is a recording, and the modes that it is swept in unless told. None is all.
    is_recorded: ClassVar[bool] = False
    default_modes: ClassVar[str | None] = None

    entry: Entry
    checks: CheckSet
    answer: Callable[[Any], Any] | None = None
    setup: Fixture | None = None
    teardown: Fixture | None = None
    max_steps: int | None = None
    meter: Meter = field(default_factory=Meter)
    watch: RunListener = field(default_factory=RunListener)
    # For a command that runs several sweeps: the live calls of them all, and who counts its runs.
    allowance: Allowance | None = None
    on_run: Callable[[], None] | None = None
    # Keeps a case for the runs of its trials.
    freeze: Callable[[Any], Snapshot] = Snapshot
    allows_effects: bool = False

    def run(
        self,
        case: Snapshot,
        mode: Mode,
        hook: BodyHook | None = None,
        terms: Terms | None = None,
        step_budget: int | None = None,
        other_modes: tuple[Mode, ...] = (),
    ) -> Run:
        """Every run gets its own copy of the case, its own set-up and its own tear-down.

        Raises `RunRefused` at its first effect, unless effects are allowed.
        """
        self.watch.run_starts()
        own_case, metering = case.restore(), Metering(self.meter, hook, terms)
        budget = self.max_steps or step_budget or _clean_step_budget(own_case)
        work = partial(self._execute, own_case, mode, metering.body_of, budget, other_modes)
        # The checks of other modes have deadlines, which a close look could make a step miss.
        is_first = mode is BARE and not self.meter.runs_of_case
        self.meter.start_run()
        allows_effects = self.allows_effects or allowed_by_environment()
        if self.meter.is_capped or not allows_effects:
            # An audit hook slows the whole process, for good.
            listen_for_effects()
        listen_for_model_calls()
        with RunGuard(self.meter, allows_effects=allows_effects) as guard:
            self._call_fixture("setup", self.setup, own_case, guard)
            try:
                run = stopping_effects(guard, work, look_closely=is_first)
                if metering.capped:
                    run.error = OutOfCalls()
                if self.setup is not None or self.teardown is not None:
                    run = AnsweredRun.of(run, copy_of(self.answer_of(run)))
            finally:
                self._call_fixture("teardown", self.teardown, own_case, guard)
        if self.meter.is_capped and guard.other_connection and not self.meter.saw_model:
            raise RunRefused(
                "--max-live-calls cannot be held: no call of a model was seen, and the harness "
                f"connects to {guard.other_connection}. Make the function that asks the model "
                "a step of the layer model, or leave the cap out"
            )
        self.watch.run_ends()
        if self.on_run is not None:
            self.on_run()
        return run

    def with_deadline(self, seconds: float, **changes: Any) -> "Harness":
        """The same harness, whose runs raise `Overdue` after so many seconds."""
        own = {field.name: getattr(self, field.name) for field in fields(Harness)}
        return _TimedHarness(**own | changes, seconds=seconds)

    def cap_after(self, clean: list[Trace]) -> CallCap:
        """The cap on each trial of the case that had these clean runs."""
        return CallCap.after(clean, self.meter.max_trial_calls, self.max_steps is not None)

    def answer_of(self, run: Run) -> Any:
        if isinstance(run, AnsweredRun):
            return run.answer
        if run.error is not None:
            return EndedBy(type(run.error).__name__)
        try:
            return run.output if self.answer is None else self._outside(self.answer, run.output)
        except (Exception, SystemExit) as error:
            return Unreadable(describe_error(error))

    def _execute(
        self, case: Any, mode: Mode, hook: BodyHook, step_budget: int, others: tuple[Mode, ...]
    ) -> Run:
        try:
            run = execute(self.entry, case, mode, self.checks, hook, step_budget, others)
        except (Exception, KeyboardInterrupt):
            raise
        except BaseException as error:
            run = Run(case, mode.name, Trace(), error=error)
            _raise_alarm(run, "traceback", f"ended by {describe_error(error)}")
        # The refusal may have been swallowed, or raised in another thread.
        if self.meter.refused:
            raise CapReached
        if isinstance(run.error, OutOfSteps):
            advice = "if that is healthy, raise the bench's max_steps"
            _raise_alarm(run, "timeout", f"made more than {step_budget} calls of steps; {advice}")
        return run

    def _call_fixture(self, name: str, fixture: Fixture | None, case: Any, guard: RunGuard) -> None:
        """To reset the world is what a fixture is for, so its effects are not stopped."""
        if fixture is not None:
            guard.in_fixture = True
            try:
                users_code(lambda: self._outside(fixture, case), f"the bench's {name} failed")
            finally:
                guard.in_fixture = False

    def _outside(self, function: Callable[[Any], Any], argument: Any) -> Any:
        """Costly steps count wherever they are called."""
        scope = Untraced(self.checks, Metering(self.meter).body_of)
        result = call_within(scope, function, argument)
        if not inspect.iscoroutine(result):
            return result
        # A set-up may start a server that the run needs.
        return call_within(scope, block_on, result, keep_tasks=True)


def _clean_step_budget(case: Any) -> int:
    logged = len(case) if isinstance(case, LoggedCase) else 0
    return CLEAN_STEP_BUDGET + _STEPS_PER_LOGGED_MESSAGE * logged


def was_cut_short(run: Run) -> bool:
    """Whether the step budget or something like `sys.exit` ended the run."""
    return run.error is not None and not isinstance(run.error, Exception)


def _raise_alarm(run: Run, channel: Channel, message: str) -> None:
    run.findings = (Finding(True, channel=channel, message=message),)


def as_fixture(name: str, function: Callable[..., Any] | None) -> Fixture | None:
    """Takes `f(case)` or `f()`."""
    if function is None:
        return None
    if not callable(function) or inspect.isgeneratorfunction(function):
        raise UsageError(f"{name} must be a plain function of the case, not {brief(function)}")
    try:
        inspect.signature(function).bind(None)
    except (TypeError, ValueError):
        return lambda _case: function()
    return function


@dataclass(frozen=True, kw_only=True)
class _TimedHarness(Harness):
    seconds: float

    def run(self, *args: Any, **kwargs: Any) -> Run:
        """Raises `Overdue`."""
        run: Run = call_with_deadline(self, self.seconds, partial(super().run, *args, **kwargs))
        return run
