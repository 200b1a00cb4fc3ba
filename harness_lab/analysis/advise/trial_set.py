"""Runs trials once, and judges every candidate on their traces."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from harness_lab.analysis.advise.candidates import Candidate, views_of
from harness_lab.checks.checkset import CheckSet
from harness_lab.core.records.finding import is_fault
from harness_lab.runtime.modes import Mode
from harness_lab.runtime.recorder import steps_in
from harness_lab.sweep.engine.calibration import is_healthy
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.leaks import leak_in
from harness_lab.sweep.engine.options import Coverage
from harness_lab.sweep.engine.plan import Fault
from harness_lab.sweep.engine.results import CaseRecord, Trial
from harness_lab.sweep.engine.score import DETECTED, SCORED
from harness_lab.sweep.engine.trial import TrialRun
from harness_lab.sweep.workers import Workers

# Makes checks. Workers get this, since checks themselves cannot be pickled.
MakeChecks = Callable[[], CheckSet]


class Aim(NamedTuple):
    """Which trial it is, whatever its outcome."""

    case: int
    layer: str
    step: str
    fault: Fault
    stand_in: bool

    @classmethod
    def of(cls, t: Trial) -> "Aim":
        fault = Fault(
            t.step, t.operator, call=t.call, path=t.path, magnitude=t.magnitude, mutant=t.mutant
        )
        return cls(t.case, t.layer, t.step, fault, t.stand_in)


class Declared(NamedTuple):
    step: str
    channel: str
    rule: str


class TrialSummary(NamedTuple):
    """A scored trial, and the declared checks that objected in it.

    `objecting` has the positions of the candidates that its trace breaks, and `closers` those of
    them that would name the broken layer.
    """

    trial: Trial
    objectors: frozenset[Declared]
    objecting: frozenset[int]
    closers: frozenset[int]

    @property
    def is_localized(self) -> bool:
        return self.trial.outcome == "localized"

    def is_as_good_as(self, other: "TrialSummary") -> bool:
        notices = self.trial.outcome in DETECTED or other.trial.outcome not in DETECTED
        return notices and self.is_localized >= other.is_localized


class Tried(NamedTuple):
    """The scored trials of some cases, and what their clean runs showed.

    `alarming` has the positions of the candidates that a clean run breaks. `second_opinions` are
    the steps that hardened mode can do more for.
    """

    summaries: dict[Aim, TrialSummary]
    cases: list[CaseRecord]
    layer_of: dict[str, str]
    declared: list[Declared]
    alarming: set[int]
    second_opinions: set[str]

    @property
    def localized(self) -> set[Aim]:
        return {aim for aim, summary in self.summaries.items() if summary.is_localized}

    @property
    def alarmed_cases(self) -> set[int]:
        return {case.case for case in self.cases if case.false_alarms or case.leak}


@dataclass(frozen=True, slots=True)
class CaseJob:
    """Some faults in one case, in all of its steps or in the named `layers` and `steps`."""

    seed: int
    case: int
    mode: Mode
    faults: tuple[Fault, ...]
    layers: tuple[str, ...] = ()
    steps: frozenset[str] | None = None
    checks: tuple[MakeChecks, ...] = ()
    most_trials: int | None = None


class TrialSet:
    def __init__(self, workers: Workers, jobs: Sequence[CaseJob]) -> None:
        self._workers = workers
        self._jobs = jobs

    def all_trials(self, candidates: Sequence[Candidate], most_in_a_case: int | None) -> Tried:
        """With the bench as it is."""
        jobs = [replace(job, most_trials=most_in_a_case) for job in self._jobs]
        return _joined(self._workers.map(partial(_try, candidates), jobs))

    def again(
        self,
        checks: Iterable[MakeChecks],
        aims: Iterable[Aim],
        mode: Mode | None = None,
        candidates: Sequence[Candidate] = (),
    ) -> Tried:
        """These trials with other checks. Every case has its clean runs, for false alarms."""
        checks, aims = tuple(checks), list(aims)
        jobs = [
            replace(
                job,
                mode=mode or job.mode,
                faults=tuple(aim.fault for aim in aims if aim.case == job.case),
                checks=checks,
            )
            for job in self._jobs
        ]
        return _joined(self._workers.map(partial(_try, candidates), jobs))


def _try(candidates: Sequence[Candidate], bench: BenchDefinition, job: CaseJob) -> Tried:
    checks = CheckSet.of([bench.harness.checks, *(make() for make in job.checks)])
    bench = replace(bench, harness=replace(bench.harness, checks=checks))
    coverage = Coverage((job.mode,), layers=job.layers)
    prepared = bench.prepare(job.faults, coverage, job.seed, job.case)
    clean = prepared.calibration.clean[job.mode.name].run
    steps = steps_in(clean.trace).values() if prepared.quiet_modes else ()
    declared = [Declared(step.name, c.channel, c.rule) for step in steps for c in step.checks]
    planned = [(m, p) for m, p in prepared.planned() if job.steps is None or p.step in job.steps]
    if job.most_trials is not None and len(planned) > job.most_trials:
        planned = random.Random(f"{job.seed}/{job.case}").sample(planned, job.most_trials)
    attempts = (prepared.attempt(mode, point) for mode, point in planned)
    summaries = {
        Aim.of(attempt.trial): _summary(attempt, declared, candidates)
        for attempt in attempts
        if attempt.trial.outcome in SCORED
    }
    # A run that a candidate ended is not healthy, and the probes before it have no checks.
    healthy = [run.trace for run in prepared.calibration.runs if is_healthy(run)]
    views = views_of(healthy, candidates)
    leak = leak_in(prepared, lambda: prepared.attempt(*planned[-1])) if planned else None
    return Tried(
        {} if leak else summaries,
        [prepared.record()._replace(leak=leak)],
        {step.name: step.layer for step in steps},
        declared,
        {at for at, candidate in enumerate(candidates) if candidate.fails_on(views)},
        {step.name for step in steps if step.reference or step.pure or step.canaries},
    )


def _summary(
    attempt: TrialRun, declared: list[Declared], candidates: Sequence[Candidate]
) -> TrialSummary:
    trial, traces = attempt.trial, [attempt.run.trace] if attempt.run else []
    failed = frozenset(
        Declared(call.step, check.channel, check.check)
        for trace in traces
        for call in trace
        for check in call.failed_checks
        if is_fault(check.reason)
    )
    views = views_of(traces, candidates)
    objecting = {at: each for at, each in enumerate(candidates) if each.fails_on(views)}
    closers = (at for at, candidate in objecting.items() if _names_the_layer(candidate, trial))
    return TrialSummary(
        trial, failed.intersection(declared), frozenset(objecting), frozenset(closers)
    )


def _names_the_layer(candidate: Candidate, trial: Trial) -> bool:
    """A rule on a step's input blames the layer that made it."""
    blames = candidate.rule.blames
    return blames == trial.layer if blames else candidate.step == trial.step


def _joined(cases: Iterable[Tried]) -> Tried:
    each = list(cases)
    return Tried(
        {aim: summary for tried in each for aim, summary in tried.summaries.items()},
        [case for tried in each for case in tried.cases],
        {step: layer for tried in each for step, layer in tried.layer_of.items()},
        list(dict.fromkeys(check for tried in each for check in tried.declared)),
        {at for tried in each for at in tried.alarming},
        {step for tried in each for step in tried.second_opinions},
    )
