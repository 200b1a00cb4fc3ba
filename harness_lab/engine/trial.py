"""One case made ready for trials, and one trial of it."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from harness_lab.engine.calibration import Calibration, CleanRun, calibrate
from harness_lab.engine.corrections import (
    corrected_steps,
    has_items,
    has_newer_alarm,
    retried_steps,
)
from harness_lab.engine.harness import Harness, was_cut_short
from harness_lab.engine.options import Coverage
from harness_lab.engine.other_case import OtherCase, foreign_outputs, outputs_by_step
from harness_lab.engine.plan import Fault, plan_case
from harness_lab.engine.results import CaseRecord, FalseAlarm, Trial
from harness_lab.engine.score import Score, score
from harness_lab.errors import NothingToScore
from harness_lab.faults.injection import Injection, InjectionPoint
from harness_lab.records.run import Run
from harness_lab.records.trace import Trace
from harness_lab.runtime.deadline import Overdue, call_with_deadline
from harness_lab.runtime.modes import Mode
from harness_lab.runtime.recorder import OutOfSteps, steps_in
from harness_lab.values.paths import format_path
from harness_lab.values.snapshot import Snapshot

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
    harness: Harness
    seed: int
    index: int
    case: Snapshot
    modes: tuple[Mode, ...]
    calibration: Calibration
    points: list[InjectionPoint]
    samples: dict[str, list[Snapshot]]

    @property
    def quiet_modes(self) -> list[Mode]:
        clean = self.calibration.clean
        return [mode for mode in self.modes if clean[mode.name].false_alarm is None]

    def planned(self) -> list[tuple[Mode, InjectionPoint]]:
        """A mode whose clean run raised an alarm gets no trials."""
        return [(mode, point) for mode in self.quiet_modes for point in self.points]

    def attempt(self, mode: Mode, point: InjectionPoint) -> TrialRun:
        clean = self.calibration.clean[mode.name]
        injection = Injection(point, self.samples.get(point.step, ()))
        run = self._run(mode, injection, clean)
        if run is not None and not was_cut_short(run):
            result = score(run, injection, clean, self.harness, self.calibration.answer_varies)
        elif run is not None and isinstance(run.error, OutOfSteps | Overdue):
            # The bench ended the run; the harness noticed nothing.
            run.findings, result = (), Score("hung")
        else:
            run, result = None, _ERROR
        return TrialRun(self.trial(mode, point, result), run, clean.run, injection)

    def _run(self, mode: Mode, injection: Injection, clean: CleanRun) -> Run | None:
        harness, point = self.harness, injection.point
        budget = _SPARE_STEPS + _STEPS_PER_CLEAN_STEP * len(clean.run.trace)
        arguments = self.case, mode, injection.__call__, clean.recording, budget
        try:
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
            by_newer_check=result.by_newer_check,
            blamed=result.blamed,
            channel=result.channel,
            magnitude=point.magnitude,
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
            has_items=has_items(calibration.trace),
            judged_by_facts=calibration.judged_by_facts,
            newer_alarm=has_newer_alarm(calibration.runs),
            retried_steps=retried_steps(calibration.runs),
            corrected_steps=corrected_steps(calibration.runs),
        )


def prepare_case(
    harness: Harness,
    case: Any,
    faults: tuple[Fault, ...],
    coverage: Coverage,
    seed: int,
    index: int,
    other: OtherCase | None = None,
) -> PreparedCase:
    frozen = Snapshot(case)
    foreign = foreign_outputs(harness, other, faults)
    calibration = calibrate(harness, frozen, coverage.modes)
    samples = outputs_by_step(calibration.trace)
    points = plan_case(calibration.trace, faults, coverage, seed, index, foreign)
    return PreparedCase(harness, seed, index, frozen, coverage.modes, calibration, points, samples)
