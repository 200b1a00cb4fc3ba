"""Runs chosen trials of a finished sweep again, for their traces."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness_lab.core.errors import UsageError
from harness_lab.runtime.deadline import Overdue
from harness_lab.sweep.engine.cost import Allowance, CapReached, Meter
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.plan import wanted_faults
from harness_lab.sweep.engine.results import Results, Trial
from harness_lab.sweep.engine.trial import PreparedCase, TrialRun

PATIENCE_SECONDS = 60.0
_COVERAGE = ("seeds", "seed", "modes", "layers", "faults", "persistence")


class Reruns:
    """They really run the harness, in this process. `stopped_because` tells of an early end."""

    def __init__(
        self,
        bench: BenchDefinition,
        results: Results,
        allowance: Allowance,
        timeout: float | None = None,
        cache: str | None = None,
    ) -> None:
        self._bench = bench
        self._coverage = bench.coverage(**{name: results.options[name] for name in _COVERAGE})
        meter = Meter(
            allowance.permit,
            results.options.get("max_trial_calls"),
            cache,
            is_capped=allowance.limit is not None,
        )
        self._seconds = timeout or PATIENCE_SECONDS
        self.harness = bench.harness.with_deadline(self._seconds, meter=meter)
        self.stopped_because: str | None = None

    def of(self, trials: Sequence[Trial]) -> Iterator[tuple[Trial, TrialRun]]:
        """Leaves out a trial that a noisy harness no longer plans."""
        by_case: dict[tuple[int, int], list[Trial]] = defaultdict(list)
        for trial in filter(can_be_rerun, trials):
            by_case[trial.seed, trial.case].append(trial)
        late = f"a run did not end within {self._seconds:g} s"
        try:
            for (seed, case), wanted in by_case.items():
                for trial, attempt in _attempts(self._prepare(seed, case), wanted):
                    yield trial, attempt
                    if attempt.run is not None and isinstance(attempt.run.error, Overdue):
                        raise attempt.run.error
        except CapReached:
            self.stopped_because = "no more live calls were allowed"
        except Overdue:
            self.stopped_because = late
        except UsageError as error:
            self.stopped_because = str(error)

    def _prepare(self, seed: int, case: int) -> PreparedCase:
        bench, coverage = self._bench, self._coverage
        faults = wanted_faults(bench.faults, coverage.faults)
        return replace(bench, harness=self.harness).prepare(faults, coverage, seed, case)


def can_be_rerun(trial: Trial) -> bool:
    """The others may hang again, or take this process with them."""
    return trial.outcome not in ("hung", "error")


def _attempts(prepared: PreparedCase, wanted: list[Trial]) -> Iterator[tuple[Trial, TrialRun]]:
    planned = {prepared.trial(*point): point for point in prepared.planned()}
    for trial in wanted:
        unscored = trial._replace(outcome="error", blamed=None, channel=None, crashes=None)
        if point := planned.get(unscored):
            yield trial, prepared.attempt(*point)
