"""Does the tasks of a sweep, in whichever process it finds itself."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from harness_lab.engine.calibration import is_healthy
from harness_lab.engine.code_trial import reach_of
from harness_lab.engine.cost import Meter
from harness_lab.engine.definition import BenchDefinition
from harness_lab.engine.harness import Watch
from harness_lab.engine.leaks import leak_in
from harness_lab.engine.other_case import foreign_outputs
from harness_lab.engine.plan import plan_case
from harness_lab.engine.results import Trial
from harness_lab.engine.trial import PreparedCase, prepare_case
from harness_lab.faults.injection import InjectionPoint
from harness_lab.files.writing import json_scrubber
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.modes import BARE, Mode
from harness_lab.runtime.running import release
from harness_lab.sweep.fingerprints import fingerprint_of
from harness_lab.sweep.garbage import collecting_rarely
from harness_lab.sweep.job import (
    CaseClosed,
    CaseOpened,
    CaseSurveyed,
    Job,
    OnEvent,
    Task,
    TrialScored,
)
from harness_lab.values.snapshot import Snapshot

Planned = tuple[int, tuple[Mode, InjectionPoint]]


class TaskRunner:
    """`announce` is told of each trial before it starts, for whoever has to outlive it."""

    def __init__(
        self,
        bench: BenchDefinition,
        job: Job,
        on_event: OnEvent,
        permit: Callable[[], bool],
        watch: Watch | None = None,
        announce: Callable[[Trial, int], None] | None = None,
    ) -> None:
        self._bench = bench
        self._job = job
        self._terse = {mode.name: replace(mode, explains=False) for mode in job.coverage.modes}
        self._on_event = on_event
        self._announce = announce
        self._meter = Meter(permit)
        self._harness = replace(bench.harness, meter=self._meter, watch=watch or Watch())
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
        other = partial(self._bench.other_case, task.case)
        foreign = foreign_outputs(self._harness, other, job.faults)
        self._meter.take_counts()
        run = self._harness.run(Snapshot(case), BARE)
        live_calls, _ = self._meter.take_counts()
        reach = reach_of(self._harness, Snapshot(case), job.faults, job.coverage)
        points = plan_case(
            run.trace, job.faults, job.coverage, task.seed, task.case, foreign, reach
        )
        size, called = len(points) * is_healthy(run), {call.step for call in run.trace}
        self._on_event(CaseSurveyed(size, live_calls, dict(declared_layers), called))

    def _sweep(self, task: Task, case: Any) -> None:
        job, on_event, counts = self._job, self._on_event, self._meter.take_counts
        other = partial(self._bench.other_case, task.case)
        prepared = prepare_case(
            self._harness, case, job.faults, job.coverage, task.seed, task.case, other
        )
        planned = prepared.planned()
        record = prepared.record()._replace(clean_calls=counts()[0])
        on_event(CaseOpened(record, len(planned), fingerprint_of(prepared)))
        last: tuple[Mode, InjectionPoint] | None = None
        for position, (mode, point) in _left_to_do(task, prepared, enumerate(planned)):
            last = self._terse[mode.name], point
            if self._announce is not None:
                self._announce(prepared.trial(*last), position)
            trial, run, _, _ = prepared.attempt(*last)
            on_event(TrialScored(trial, position, *counts()))
            if run is not None:
                release(run)
        leak = leak_in(prepared, lambda: last and prepared.attempt(*last)) if planned else None
        on_event(CaseClosed(task.seed, task.case, task.parts, leak, counts()[0]))
        for run in prepared.calibration.runs:
            release(run)


def _left_to_do(task: Task, prepared: PreparedCase, plan: Iterator[Planned]) -> Iterator[Planned]:
    """Goes by what a trial is, not by its place: a noisy harness may be planned anew otherwise."""
    if task.parts > 1:
        plan = (p for p in plan if _share_of(prepared, *p[1]) % task.parts == task.part)
    return _without(task.done, prepared, plan) if task.done else plan


def _share_of(prepared: PreparedCase, mode: Mode, point: InjectionPoint) -> int:
    name = f"{point.step}/{point.operator.name}".encode(errors="replace")
    return zlib.crc32(name) + prepared.modes.index(mode)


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
