"""Runs a sweep from its first task to its results."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from harness_lab.checks.checkset import warn_of_uncalled
from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import counted
from harness_lab.runtime.layer import declared_layers
from harness_lab.sweep.collector import Collector
from harness_lab.sweep.engine.calibration import CALIBRATION_RUNS
from harness_lab.sweep.engine.cost import CAPPED, TIMES_CLEAN, Allowance, CapReached
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.leaks import CONFIRMATIONS
from harness_lab.sweep.engine.options import Coverage, Execution
from harness_lab.sweep.engine.plan import wanted_faults
from harness_lab.sweep.engine.recorded import RecordedHarness
from harness_lab.sweep.engine.results import Results
from harness_lab.sweep.executors.inline import run_inline
from harness_lab.sweep.job import CaseSurveyed, Event, Job, OnEvent, SeedAndCase, Stopped, Task
from harness_lab.sweep.location import BenchLocation
from harness_lab.sweep.sampling import Sample, cases_to_plan, draw, note_on

# Takes the trials done, and an estimate of how many there are.
Progress = Callable[[int, int], None]
# Takes the number of trials to come, and about how many seconds they will take.
Forecast = Callable[[int, float], None]


class _NamesKnown(Exception):
    pass


class Sweep:
    """Runs all the trials of a bench, and gathers their results.

    After `run`, also one that Ctrl-C ended, `results` holds all that was finished.
    """

    def __init__(
        self,
        bench: BenchDefinition,
        location: BenchLocation | None,
        coverage: Coverage,
        execution: Execution,
    ) -> None:
        self._location = location
        self._bench = bench
        self._execution = execution
        cache = None if execution.cache is None else os.path.abspath(execution.cache)
        self.allowance = bench.harness.allowance or Allowance(execution.max_live_calls)
        faults, is_capped = (
            wanted_faults(bench.faults, coverage.faults),
            self.allowance.limit is not None,
        )
        self._job = Job(coverage, faults, {}, cache=cache, is_capped=is_capped)
        self._sample: Sample | None = None
        self._cases = coverage.seeds * (1 if callable(bench.cases) else len(bench.cases))
        self.results = Results(coverage.to_dict(), complete=False, notes=list(bench.notes))
        if bench.harness.is_recorded:
            self.results.options["recorded"] = True
        self.stopped_because: str | None = None

    def run(self, progress: Progress | None = None, forecast: Forecast | None = None) -> Results:
        """`forecast` is told ahead of the trials of a recording, which are cheap to count."""
        collector = Collector()
        try:
            self._refuse_unknown_names()
            if self._execution.dry_run:
                self.results.extras["plan"] = self._size_of_plan()
            else:
                self._run_trials(collector, progress, forecast)
                self.results.complete = True
        except CapReached:
            if self._bench.harness.allowance is not None:
                raise
            self.stopped_because = f"the cap of {self.allowance.limit} live calls was reached"
        except Stopped as error:
            self.stopped_because = str(error)
        finally:
            collector.fill(self.results)
            self.results.notes += self._notes()
            self.results.notes += [
                f"The cache did not keep a reply of {step!r}: {reason}."
                for step, reason in sorted(collector.not_kept.items())
            ]
            if unread := sum(case.answer_unread for case in self.results.cases):
                self.results.notes.append(
                    f"In {unread} cases a part of the answer cannot be compared, so an `unnoticed` "
                    "trial may be silently wrong. Use answer= to pick what can be."
                )
        self._warn_of_idle_checks()
        return self.results

    def _warn_of_idle_checks(self) -> None:
        """Where every step that ran has trials, one without any never ran."""
        tried = {trial.step for trial in self.results.trials}
        every_step = not (
            self._job.coverage.layers or self._job.coverage.faults or self._bench.faults
        )
        idle = [name for name in self._bench.harness.checks.named_steps if name not in tried]
        if self.results.complete and every_step and not self._sample and tried and idle:
            warn_of_uncalled(idle, "a clean run")

    def _run_trials(
        self, collector: Collector, progress: Progress | None, forecast: Forecast | None
    ) -> None:
        execution, journal = self._execution, None

        def on_event(event: Event) -> None:
            if journal is not None:
                journal.write(event)
            collector.take(event)
            if progress is not None:
                progress(collector.trials_done, collector.trials_expected(self._cases))

        with ExitStack() as stack:
            if execution.journal is not None:
                from harness_lab.sweep.journal import Journal, plan_of

                plan, resumed = plan_of(self._bench, self._location, self._job), execution.resume
                journal = Journal(Path(execution.journal), plan, collector if resumed else None)
                stack.enter_context(closing(journal))
            if forecast is not None and isinstance(self._bench.harness, RecordedHarness):
                self._tell(forecast, self._bench.harness, collector)
            elif self._job.coverage.max_trials is not None:
                self._planned()
            if (sample := self._sample) is None:
                tasks = collector.tasks_left(self._bench.seeds_and_cases(self._job.coverage))
            else:
                left = collector.tasks_left(sample.chosen)
                tasks = (task._replace(only=sample.chosen[task.seed, task.case]) for task in left)
            self._execute(self._job, tasks, self._cases - collector.cases_done, on_event)

    def _tell(self, forecast: Forecast, harness: RecordedHarness, collector: Collector) -> None:
        surveys, execution = self._planned(), self._execution
        left = [surveys[task.seed, task.case] for task in collector.tasks_left(surveys)]
        cells: dict[int, list[tuple[str, str]]] = defaultdict(list)
        for survey in left:
            cells[survey.unit[1]] += [point.cell[:2] for point in survey.points]
        if cells and execution.scheduler is None:
            at_once = min(execution.workers or 1, os.cpu_count() or 1)
            trials = sum(map(len, cells.values())) * len(self._job.coverage.modes)
            forecast(trials, harness.seconds_for(cells) / at_once)

    def _refuse_unknown_names(self) -> None:
        """Steps may be declared while the harness runs, so look there before giving up."""
        known = dict(declared_layers)
        called: set[str] = set()

        def unknown(surveyed: bool = False) -> UsageError | None:
            try:
                self._bench.harness.checks.refuse_unmatched_files(called)
            except UsageError as unmatched:
                return unmatched
            error = self._bench.unknown_name_error(self._job.faults, self._job.coverage, known)
            return error or self._bench.harness.checks.misspelt_step(
                called, called if surveyed else known
            )

        def learn(survey: CaseSurveyed) -> None:
            known.update(survey.declared_layers)
            called.update(survey.called_steps)
            if unknown() is None:
                raise _NamesKnown

        if unknown() is not None:
            with suppress(_NamesKnown):
                self._survey(learn)
            if error := unknown(surveyed=True):
                raise error
            self._job = self._job._replace(declared_layers=known)

    def _planned(self) -> dict[SeedAndCase, CaseSurveyed]:
        """Runs each case once. Under `max_trials`, the cases and their points are a sample."""
        coverage, surveys = self._job.coverage, dict[SeedAndCase, CaseSurveyed]()
        units, modes = list(self._bench.seeds_and_cases(coverage)), len(coverage.modes)
        points = (coverage.max_trials or 0) // modes
        if points:
            units = cases_to_plan(units, points, coverage.seed)
        self._survey(lambda survey: surveys.update({survey.unit: survey}), units)
        if not points:
            return surveys
        plans = {unit: survey.points for unit, survey in surveys.items()}
        sample = draw(plans, points, modes, self._cases, coverage.seed)
        if sample.left_out["trials"] or sample.left_out["cases"]:
            self._sample, self._cases = sample, len(sample.chosen)
            self.results.options["drawn"] = sample.digest
            self.results.extras["left_out"] = sample.left_out
            self.results.notes.append(note_on(sample.left_out))
        return {
            unit: surveys[unit]._replace(points=[p for p in plans[unit] if p.name in names])
            for unit, names in sample.chosen.items()
        }

    def _size_of_plan(self) -> dict[str, int]:
        modes, surveys = len(self._job.coverage.modes), self._planned().values()
        clean_runs = CALIBRATION_RUNS + modes + 1
        size = Counter(cases=self._cases, trials=0, clean_runs=clean_runs * self._cases)
        for survey in surveys:
            trials, calls = len(survey.points) * modes, survey.live_calls
            cap = survey.cap + TIMES_CLEAN * survey.side_calls
            # A suspected leak repeats the last trial and a clean run.
            most = calls * (clean_runs + CONFIRMATIONS) + cap * (trials + CONFIRMATIONS)
            after_faults = sum(point.calls + survey.side_calls for point in survey.points)
            size.update(
                trials=trials,
                clean_runs=survey.more_runs,
                live_calls_without_reuse=calls * (trials + clean_runs) + survey.more_calls,
                live_calls=calls * (clean_runs - 1) + survey.more_calls + after_faults,
                live_calls_at_most=survey.more_calls + (most if calls else 0),
            )
        if self.allowance.limit is not None:
            size["live_calls_at_most"] = min(size["live_calls_at_most"], self.allowance.limit)
        return dict(size)

    def _survey(
        self, on_event: Callable[[CaseSurveyed], None], units: list[SeedAndCase] | None = None
    ) -> None:
        extras, before = self.results.extras, self.allowance.spent
        try:
            self._execute(
                self._job._replace(survey=True, prices=self._execution.dry_run),
                (Task(*unit) for unit in units or self._bench.seeds_and_cases(self._job.coverage)),
                len(units) if units else self._cases,
                lambda event: on_event(event) if isinstance(event, CaseSurveyed) else None,
            )
        finally:
            if spent := self.allowance.spent - before:
                extras["planning_calls"] = extras.get("planning_calls", 0) + spent

    def _execute(self, job: Job, tasks: Iterable[Task], count: int, on_event: OnEvent) -> None:
        # A survey of a recording runs nothing but the clean replays, which a forecast needs here.
        is_recorded = self._bench.harness.is_recorded and self._execution.scheduler is None
        if not self._execution.isolates or (job.survey and is_recorded):
            run_inline(self._bench, job, tasks, on_event, self.allowance)
        elif count:
            from harness_lab.sweep.executors.isolated import run_isolated, worker_setup

            setup = worker_setup(self._location, job, self._execution)
            run_isolated(
                self._bench, setup, tasks, count, on_event, self.allowance, self._execution
            )

    def _notes(self) -> list[str]:
        notes = [f"Stopped: {self.stopped_because}."] if self.stopped_because else []
        if leaky := [case for case in self.results.cases if case.leak is not None]:
            notes.append(
                f"STATE LEAKS between trials in {len(leaky)} of {len(self.results.cases)} cases, "
                "so their trials count as error and are not scored. Reset that state with "
                f"Bench(setup=, teardown=). After the trials of case {leaky[0].case}: "
                f"{leaky[0].leak}"
            )
        if capped := sum(trial.channel == CAPPED for trial in self.results.trials):
            notes.append(
                f"Counted as hung: {counted(capped, 'trial')} that reached the cap on live calls. "
                "--max-trial-calls sets another cap."
            )
        calls = self.results.live_calls
        if calls["made"] or calls["saved"]:
            notes.append(
                f"Live calls: {calls['made']} made ({calls['in_clean_runs']} in "
                f"clean runs), {calls['saved']} saved by reuse."
            )
        return notes
