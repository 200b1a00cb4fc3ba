"""One case made ready for trials, and one trial of it."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from harness_lab.core.errors import NothingToScore
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.paths import format_path
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.runtime.deadline import Overdue, call_with_deadline
from harness_lab.runtime.modes import BARE, Mode
from harness_lab.runtime.recorder import OutOfSteps, steps_in
from harness_lab.sweep.engine.calibration import Calibration, CleanRun, calibrate
from harness_lab.sweep.engine.code_trial import (
    changes_anything,
    crashed,
    reach_of,
    run_mutated,
    was_stopped_by_a_check,
)
from harness_lab.sweep.engine.cost import CAPPED, CallCap, OutOfCalls, RunReplies, Terms
from harness_lab.sweep.engine.harness import Harness, was_cut_short
from harness_lab.sweep.engine.options import Coverage
from harness_lab.sweep.engine.other_case import OtherCase, foreign_outputs, outputs_by_step
from harness_lab.sweep.engine.plan import Fault, plan_case
from harness_lab.sweep.engine.recorded import RecordedHarness
from harness_lab.sweep.engine.results import CaseRecord, FalseAlarm, Trial
from harness_lab.sweep.engine.score import SCORED, Score, score
from harness_lab.sweep.faults.code.mutation import Mutation
from harness_lab.sweep.faults.code.reach import Places, Reach
from harness_lab.sweep.faults.injection import Injection, InjectionPoint

# A trial's step budget, unless the bench sets its own.
_SPARE_STEPS = 1000
_STEPS_PER_CLEAN_STEP = 10
# How long an injected hang is waited for where the sweep has no timeout.
HANG_SECONDS = 5.0
_HANG_RETRIES = 5

_ERROR = Score("error")


class TrialRun(NamedTuple):
    """A trial with all that happened in it. `run` is None where the harness exited the process."""

    trial: Trial
    run: Run | None
    clean: Run
    injection: Injection


@dataclass(frozen=True, slots=True)
class PreparedCase:
    """A case that has had its clean runs, with the trials that are planned for it."""

    harness: Harness
    seed: int
    index: int
    case: Snapshot
    modes: tuple[Mode, ...]
    calibration: Calibration
    points: list[InjectionPoint]
    samples: dict[str, list[Snapshot]]
    cap: CallCap
    reach: Places | None = None
    _crashes: dict[InjectionPoint, bool] = field(default_factory=dict)

    @property
    def quiet_modes(self) -> list[Mode]:
        clean = self.calibration.clean
        return [mode for mode in self.modes if clean[mode.name].false_alarm is None]

    def planned(self) -> list[tuple[Mode, InjectionPoint]]:
        """A mode whose clean run raised an alarm gets no trials."""
        return [(mode, point) for mode in self.quiet_modes for point in self.points]

    def attempt(self, mode: Mode, point: InjectionPoint) -> TrialRun:
        return self.judge(mode, point, *self.execute(mode, point))

    def execute(
        self,
        mode: Mode,
        point: InjectionPoint,
        other_modes: tuple[Mode, ...] = (),
        replies: RunReplies | None = None,
    ) -> tuple[Run | None, Injection]:
        """One run with the fault. It is examined in the `other_modes` too."""
        clean, injection = self.calibration.clean[mode.name], self._injection(point)
        return self._run(mode, injection, clean, other_modes, replies), injection

    def judge(
        self, mode: Mode, point: InjectionPoint, run: Run | None, injection: Injection
    ) -> TrialRun:
        clean = self.calibration.clean[mode.name]
        if run is not None and not was_cut_short(run):
            if point.mutant and not changes_anything(
                run, point.step, mode.name, self.calibration, self.harness
            ):
                injection.hits.clear()
            result = score(run, injection, clean, self.harness, self.calibration.answer_varies)
        elif run is not None and isinstance(run.error, OutOfSteps | Overdue):
            # The bench ended the run; the harness noticed nothing.
            channel = CAPPED if isinstance(run.error, OutOfCalls) else None
            run.findings, result = (), Score("hung", None, channel)
        else:
            run, result = None, _ERROR
        trial = self.trial(mode, point, result)
        if point.mutant and run is not None and result.outcome in SCORED:
            trial = trial._replace(crashes=self._mutant_crashes(point, run, clean))
        return TrialRun(trial, run, clean.run, injection)

    def _injection(self, point: InjectionPoint) -> Injection:
        if point.mutant and isinstance(self.reach, Reach):
            return Mutation(point, point.mutant, self.reach)
        return Injection(point, self.samples.get(point.step, ()))

    def _mutant_crashes(self, point: InjectionPoint, run: Run, clean: CleanRun) -> bool:
        """When no check stops it. So every mode sets the same mutants apart."""
        if point not in self._crashes:
            stopped = was_stopped_by_a_check(run)
            free = self._run(BARE, self._injection(point), clean) if stopped else run
            self._crashes[point] = bool(
                free and not was_cut_short(free) and crashed(free, clean.run)
            )
        return self._crashes[point]

    def _run(
        self,
        mode: Mode,
        injection: Injection,
        clean: CleanRun,
        other_modes: tuple[Mode, ...] = (),
        replies: RunReplies | None = None,
    ) -> Run | None:
        harness, point = self.harness, injection.point
        budget = _SPARE_STEPS + _STEPS_PER_CLEAN_STEP * len(clean.run.trace)
        name = name_of(point) if harness.meter.cache else None
        terms = Terms(clean.recording, self.cap, name, replies)
        if point.mutant:
            # A reused answer would skip the changed code.
            terms = terms._replace(always_live=lambda step: step == point.step)
        arguments = self.case, mode, injection.__call__, terms, budget, other_modes
        try:
            if isinstance(harness, RecordedHarness):
                return harness.run_trial(self.case, mode, injection)
            if isinstance(injection, Mutation):
                return run_mutated(injection, harness, partial(harness.run, *arguments))
            if point.operator.name != "hang" or harness.watch.has_deadline:
                return harness.run(*arguments)
            step = steps_in(clean.run.trace).get(point.step)
            patience = HANG_SECONDS + _HANG_RETRIES * ((step and step.timeout) or 0)
            return call_with_deadline(injection, patience, partial(harness.run, *arguments))  # type: ignore[no-any-return]
        except Overdue as error:
            return Run(self.case.restore(), mode.name, Trace(), error=error)
        except NothingToScore:
            # Such as a recording that has no answer to the damaged request.
            return None

    def trial(self, mode: Mode, point: InjectionPoint, result: Score = _ERROR) -> Trial:
        return Trial(
            mode=mode.name,
            seed=self.seed,
            case=self.index,
            layer=point.layer,
            step=point.step,
            call=point.call,
            path=None if point.path is None else format_path(point.path),
            fault=point.operator.fault,
            operator=point.operator.name,
            persistence=point.persistence,
            outcome=result.outcome,
            stand_in=point.step in self.calibration.stand_ins,
            blamed=result.blamed,
            channel=result.channel,
            magnitude=point.magnitude,
            mutant=point.mutant.name if point.mutant else None,
            diff=point.mutant.diff if point.mutant else None,
        )

    def record(self) -> CaseRecord:
        calibration = self.calibration
        alarms = tuple(
            FalseAlarm(mode, alarm.layer, alarm.step, alarm.channel, alarm.message)
            for mode, clean in calibration.clean.items()
            if (alarm := clean.false_alarm) is not None
        )
        return CaseRecord(
            self.seed,
            self.index,
            alarms,
            calibration.answer_varies,
            calibration.varying_steps,
            answer_unread=calibration.answer_unread,
            judged_by_facts=calibration.judged_by_facts,
        )


def name_of(point: InjectionPoint) -> str:
    """Tells the points of one case apart, in every process."""
    aim = point.call, point.path, point.magnitude, point.mutant and point.mutant.name
    return ascii((point.step, point.operator.name, *aim))


def prepare_case(
    harness: Harness,
    case: Any,
    faults: tuple[Fault, ...],
    coverage: Coverage,
    seed: int,
    index: int,
    other: OtherCase | None = None,
) -> PreparedCase:
    frozen = harness.freeze(case)
    harness.meter.start_case(seed, case)
    foreign = foreign_outputs(harness, other, faults)
    calibration = calibrate(harness, frozen, coverage.modes)
    samples = outputs_by_step(calibration.trace)
    cap = harness.cap_after([run.trace for run in calibration.runs])
    reach = reach_of(harness, frozen, faults, coverage)
    points = plan_case(calibration.trace, faults, coverage, seed, index, foreign, reach)
    return PreparedCase(
        harness, seed, index, frozen, coverage.modes, calibration, points, samples, cap, reach
    )
