"""Does the tasks of a sweep, in whichever process it finds itself."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from harness_lab.core.records.trace import Trace
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.recorder.secrets.scrubbing import json_scrubber
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.modes import BARE, Mode
from harness_lab.runtime.recorder import steps_in
from harness_lab.runtime.running import release
from harness_lab.sweep.engine.calibration import is_healthy
from harness_lab.sweep.engine.code_trial import reach_of
from harness_lab.sweep.engine.cost import Meter, RunReplies
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.harness import RunListener
from harness_lab.sweep.engine.leaks import leak_in
from harness_lab.sweep.engine.other_case import foreign_outputs
from harness_lab.sweep.engine.plan import plan_case
from harness_lab.sweep.engine.results import Trial
from harness_lab.sweep.engine.shared_trial import SharedTrials
from harness_lab.sweep.engine.trial import PreparedCase, name_of, prepare_case
from harness_lab.sweep.faults.injection import InjectionPoint
from harness_lab.sweep.fingerprints import fingerprint_of
from harness_lab.sweep.garbage import collecting_rarely
from harness_lab.sweep.job import (
    CaseClosed,
    CaseOpened,
    CaseSurveyed,
    Job,
    OnEvent,
    PlannedPoint,
    Task,
    TrialScored,
)

Planned = tuple[int, tuple[Mode, InjectionPoint]]


class TaskRunner:
    """`announce` is told of each trial before it starts, for whoever has to outlive it.

    Where the run is for other modes too, it also gets the point's name.
    """

    def __init__(
        self,
        bench: BenchDefinition,
        job: Job,
        on_event: OnEvent,
        permit: Callable[[], bool],
        watch: RunListener | None = None,
        announce: Callable[[Trial, int, str | None], None] | None = None,
    ) -> None:
        self._bench = bench
        self._job = job
        self._terse = {mode.name: replace(mode, explains=False) for mode in job.coverage.modes}
        self._on_event = on_event
        self._announce = announce
        cap = job.coverage.max_trial_calls
        cap = bench.harness.meter.max_trial_calls if cap is None else cap
        self._meter = Meter(
            permit,
            cap,
            job.cache or bench.harness.meter.cache_folder,
            is_capped=job.is_capped or bench.harness.meter.is_capped,
        )
        self._harness = replace(bench.harness, meter=self._meter, watch=watch or RunListener())
        for step, layer in job.declared_layers.items():
            declared_layers.setdefault(step, layer)

    def do(self, task: Task) -> None:
        case = self._bench.case(task.case)
        self._meter.take_counts()
        if self._job.survey:
            self._survey(task, case)
        else:
            with collecting_rarely():
                self._sweep(task, case)

    def _survey(self, task: Task, case: Any) -> None:
        job = self._job
        self._meter.start_case(task.seed, case)
        other = partial(self._bench.other_case, task.case)
        foreign = foreign_outputs(self._harness, other, job.faults)
        more_calls = sum(self._meter.take_counts())
        mode = _dearest_of(job.coverage.modes) if job.prices else BARE
        run = self._harness.run(Snapshot(case), mode)
        live_calls = sum(self._meter.take_counts())
        if mode is not BARE and not is_healthy(run):
            # The alarm may be that of one mode, and the others still have trials.
            run = self._harness.run(Snapshot(case), BARE)
            self._meter.take_counts()
        reach = reach_of(self._harness, Snapshot(case), job.faults, job.coverage)
        points = plan_case(
            run.trace, job.faults, job.coverage, task.seed, task.case, foreign, reach
        )
        steps = steps_in(run.trace)
        costly = [call.started for call in run.trace if steps[call.step].costly]
        planned = [_planned_point(p, run.trace, costly) for p in points if is_healthy(run)]
        unit, cap = (task.seed, task.case), self._harness.cap_after([run.trace]).costly
        more = bool(foreign) + (reach is not None), more_calls + self._meter.made
        survey = CaseSurveyed(
            unit, planned, live_calls, cap, dict(declared_layers), set(steps), *more
        )
        self._on_event(survey._replace(side_calls=max(0, live_calls - len(costly))))

    def _sweep(self, task: Task, case: Any) -> None:
        job, on_event, counts = self._job, self._on_event, self._meter.take_counts
        other = partial(self._bench.other_case, task.case)
        prepared = prepare_case(
            self._harness, case, job.faults, job.coverage, task.seed, task.case, other
        )
        if task.only is not None:
            prepared.points[:] = [p for p in prepared.points if name_of(p) in task.only]
        planned = prepared.planned()
        record = prepared.record()._replace(clean_calls=counts()[0])
        on_event(CaseOpened(record, len(planned), fingerprint_of(prepared)))
        by_point: dict[int, list[Planned]] = defaultdict(list)
        for each in _left_to_do(task, prepared, enumerate(planned)):
            by_point[each[0] % len(prepared.points)].append(each)
        shared, last = SharedTrials(prepared), None
        for _, trials in sorted(by_point.items()):
            last = self._try_in_each_mode(task, prepared, shared, trials)
        leak = leak_in(prepared, lambda: last and prepared.attempt(*last)) if planned else None
        not_kept = tuple(self._meter.cache.not_kept.items()) if self._meter.cache else ()
        on_event(CaseClosed(task.seed, task.case, task.parts, leak, counts()[0], not_kept))
        for run in prepared.calibration.runs:
            release(run)

    def _try_in_each_mode(
        self, task: Task, prepared: PreparedCase, shared: SharedTrials, trials: list[Planned]
    ) -> tuple[Mode, InjectionPoint]:
        """The trials of one point. Gives the mode and point of the last run."""
        point, replies = trials[0][1][1], RunReplies()
        waiting = {mode.name: position for position, (mode, _) in trials}
        while waiting:
            modes = shared.next_run(point, [self._terse[name] for name in waiting])
            if task.apart and name_of(point) in task.apart:
                modes = modes[-1:]
            if self._announce is not None:
                leader, name = modes[-1], name_of(point) if len(modes) > 1 else None
                self._announce(prepared.trial(leader, point), waiting[leader.name], name)
            attempts = shared.attempt(point, modes, replies)
            for trial, run, _, _ in attempts:
                position = waiting.pop(trial.mode)
                self._on_event(TrialScored(trial, position, *self._meter.take_counts()))
                if run is not None:
                    release(run)
        return modes[-1], point


def _dearest_of(modes: tuple[Mode, ...]) -> Mode:
    """It makes every call that any of the modes can, and takes the path of a bare run."""
    mode = max(modes, key=lambda mode: mode.alertness)
    return replace(mode, enforces=False, replay="never" if mode.replay == "never" else "always")


def _planned_point(point: InjectionPoint, trace: Trace, costly: list[int]) -> PlannedPoint:
    first = next(
        (c.started for c in trace if c.step == point.step and point.call in (None, c.index)), 0
    )
    cell = point.step, point.operator.name, point.persistence
    return PlannedPoint(name_of(point), cell, sum(started > first for started in costly))


def _left_to_do(task: Task, prepared: PreparedCase, plan: Iterator[Planned]) -> Iterator[Planned]:
    """Goes by what a trial is, not by its place: a noisy harness may be planned anew otherwise."""
    if task.parts > 1:
        plan = (p for p in plan if _share_of(p[1][1]) % task.parts == task.part)
    return _without(task.done, prepared, plan) if task.done else plan


def _share_of(point: InjectionPoint) -> int:
    name = f"{point.step}/{point.operator.name}".encode(errors="replace")
    return zlib.crc32(name)


def _without(
    done: tuple[Trial, ...], prepared: PreparedCase, plan: Iterator[Planned]
) -> Iterator[Planned]:
    scrub = json_scrubber()

    def identity(t: Trial) -> tuple[Any, ...]:
        # Redacted, as the journal has it.
        return tuple(
            scrub([t.mode, t.step, t.operator, t.persistence, t.path, t.magnitude, t.mutant])
        )

    unmatched = Counter(map(identity, done))
    for position, trial in plan:
        key = identity(prepared.trial(*trial))
        unmatched[key] -= 1
        if unmatched[key] < 0:
            yield position, trial
