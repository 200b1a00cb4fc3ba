"""The trials of a few cases, run again and again under other checks."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from harness_lab.checks.checkset import CheckSet
from harness_lab.core.records.finding import is_fault
from harness_lab.runtime.modes import Mode
from harness_lab.runtime.recorder import steps_in
from harness_lab.sweep.collector import Collector
from harness_lab.sweep.engine.cost import Allowance
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.options import Coverage
from harness_lab.sweep.engine.plan import Fault, wanted_faults
from harness_lab.sweep.engine.results import Results, Trial
from harness_lab.sweep.engine.score import DETECTED, SCORED
from harness_lab.sweep.engine.trial import PreparedCase, TrialRun
from harness_lab.sweep.job import Event, Job, Task
from harness_lab.sweep.task_runner import TaskRunner
from harness_lab.sweep.workers import Workers

R = TypeVar("R")

# Makes checks. Workers get this, since checks themselves cannot be pickled.
MakeChecks = Callable[[], CheckSet]


class Aim(NamedTuple):
    """One trial. `case` is its position among the cases of the trial set."""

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
    """How well a trial went, and the checks that objected in it."""

    is_detected: bool
    is_localized: bool
    objectors: frozenset[Declared]

    def is_as_good_as(self, other: "TrialSummary") -> bool:
        return self.is_detected >= other.is_detected and self.is_localized >= other.is_localized


class Tried(NamedTuple):
    """The scored trials, the steps and checks of the clean runs, and the cases with an alarm."""

    summaries: dict[Aim, TrialSummary]
    layer_of: dict[str, str]
    declared: list[Declared]
    false_alarms: int

    @property
    def localized(self) -> set[Aim]:
        return {aim for aim, summary in self.summaries.items() if summary.is_localized}


@dataclass(frozen=True, slots=True)
class CaseJob:
    """Some faults in the case at `position` among `cases`."""

    cases: list[int]
    position: int
    mode: Mode
    faults: tuple[Fault, ...]
    checks: tuple[MakeChecks, ...] = ()

    def narrowed(self, bench: BenchDefinition) -> BenchDefinition:
        checks = CheckSet.of([bench.harness.checks, *(make() for make in self.checks)])
        cases = [bench.case(index) for index in self.cases]
        return replace(bench, harness=replace(bench.harness, checks=checks), cases=cases)


class TrialSet:
    def __init__(
        self, workers: Workers, cases: list[int], mode: Mode, faults: tuple[str, ...]
    ) -> None:
        self.faults = wanted_faults(workers.bench.faults, faults)
        self._workers = workers
        self._jobs = [CaseJob(cases, at, mode, self.faults) for at in range(len(cases))]

    def each_case(self, work: Callable[[BenchDefinition, CaseJob], R]) -> Generator[R, None, None]:
        return self._workers.map(work, self._jobs)

    def all_trials(self) -> Tried:
        """With the bench as it is."""
        return _joined(self.each_case(_try))

    def again(
        self, checks: Iterable[MakeChecks], aims: Iterable[Aim], mode: Mode | None = None
    ) -> Tried:
        """These trials with other checks. Every case has its clean runs, for false alarms."""
        checks, aims = tuple(checks), list(aims)
        jobs = [
            replace(
                job,
                mode=mode or job.mode,
                faults=tuple(aim.fault for aim in aims if aim.case == job.position),
                checks=checks,
            )
            for job in self._jobs
        ]
        return _joined(self._workers.map(_try, jobs))

    def sweep(self, checks: MakeChecks) -> Results:
        """A whole sweep with more checks, which also looks for state that leaks."""
        collector = Collector()
        for events in self._workers.map(_sweep, [replace(j, checks=(checks,)) for j in self._jobs]):
            for event in events:
                collector.take(event)
        results = Results(Coverage((self._jobs[0].mode,)).to_dict())
        collector.fill(results)
        return results


def scored_attempts(bench: BenchDefinition, job: CaseJob) -> Iterator[TrialRun]:
    return _scored(_prepared(bench, job))


def _prepared(bench: BenchDefinition, job: CaseJob) -> PreparedCase:
    return job.narrowed(bench).prepare(job.faults, Coverage((job.mode,)), bench.seed, job.position)


def _scored(prepared: PreparedCase) -> Iterator[TrialRun]:
    attempts = (prepared.attempt(mode, point) for mode, point in prepared.planned())
    return (attempt for attempt in attempts if attempt.trial.outcome in SCORED)


def _try(bench: BenchDefinition, job: CaseJob) -> Tried:
    prepared = _prepared(bench, job)
    clean = prepared.calibration.clean[job.mode.name].run
    steps = steps_in(clean.trace).values() if prepared.quiet_modes else ()
    declared = [Declared(step.name, c.channel, c.rule) for step in steps for c in step.checks]
    summaries = {Aim.of(each.trial): _summary(each, declared) for each in _scored(prepared)}
    layer_of = {step.name: step.layer for step in steps}
    return Tried(summaries, layer_of, declared, int(not prepared.quiet_modes))


def _summary(attempt: TrialRun, declared: list[Declared]) -> TrialSummary:
    outcome = attempt.trial.outcome
    failed = frozenset(
        Declared(call.step, check.channel, check.check)
        for call in (attempt.run.trace if attempt.run else ())
        for check in call.failed_checks
        if is_fault(check.reason)
    )
    return TrialSummary(outcome in DETECTED, outcome == "localized", failed.intersection(declared))


def _joined(cases: Iterable[Tried]) -> Tried:
    each = list(cases)
    return Tried(
        {aim: summary for tried in each for aim, summary in tried.summaries.items()},
        {step: layer for tried in each for step, layer in tried.layer_of.items()},
        list(dict.fromkeys(check for tried in each for check in tried.declared)),
        sum(tried.false_alarms for tried in each),
    )


def _sweep(bench: BenchDefinition, job: CaseJob) -> list[Event]:
    events: list[Event] = []
    permit = (bench.harness.allowance or Allowance()).permit
    sweep = Job(Coverage((job.mode,), bench.seed), job.faults, {})
    TaskRunner(job.narrowed(bench), sweep, events.append, permit).do(Task(bench.seed, job.position))
    return events
