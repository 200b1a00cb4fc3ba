"""Learns from a bench's clean runs, or from stored ones."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from harness_lab.analysis.learn.mining import FEWEST_TASKS
from harness_lab.analysis.learn.samples import Corpus, gather
from harness_lab.checks.checkset import checks_from
from harness_lab.checks.rules.rule_set import RuleSet, StepRules
from harness_lab.core.errors import NothingToScore
from harness_lab.core.records.finding import Diagnosis
from harness_lab.core.records.run import Run, withhold_secrets_of
from harness_lab.runtime.modes import Mode
from harness_lab.sweep.bench import Bench, clean_runs
from harness_lab.sweep.engine.calibration import is_routine

DEFAULT_CASES = 40

_CANARIES_ONLY = Mode("canaries", canaries=True)


@dataclass(slots=True)
class HealthyRunFilter:
    """Lets only healthy runs through: a learned fault would be demanded ever after."""

    # The position of each healthy run, and by position what was wrong with each of the others.
    healthy_positions: list[int] = field(default_factory=list)
    faulty: dict[int, Diagnosis] = field(default_factory=dict)
    # These are kept: where several tasks repeat a call, it is polling.
    looping: dict[int, Diagnosis] = field(default_factory=dict)

    def gather(self, runs: Iterable[Run], fewest: int = FEWEST_TASKS, **options: Any) -> Corpus:
        """The healthy runs, of which there must be `fewest`. `options` go to `samples.gather`."""
        corpus = gather(self._healthy(runs), **options)
        if self.faulty and len(self.healthy_positions) < fewest:
            raise NothingToScore(
                f"too few healthy runs to learn from: {len(self.faulty)} of "
                f"{len(self.faulty) + len(self.healthy_positions)} show a fault; "
                f"the first: {next(iter(self.faulty.values())).message}"
            )
        return corpus

    def _healthy(self, runs: Iterable[Run]) -> Iterator[tuple[int, Run]]:
        for position, run in enumerate(runs):
            if run.faults and all(fault.check == "no_loop" for fault in run.faults):
                self.looping[position] = run.diagnosis
            if run.diagnosis.detected and not (
                position in self.looping or is_routine(run.diagnosis)
            ):
                self.faulty[position] = run.diagnosis
            else:
                self.healthy_positions.append(position)
                withhold_secrets_of(run, healthy=True)
                yield position, run


def drop_unsound_canaries(bench: Bench, rule_set: RuleSet, seed: int | None, seeds: int) -> None:
    """Tries each checker's canaries once: a no that came from state will not come again."""
    untried = {name for name, entry in rule_set.items() if entry.canaries}
    while untried:
        only = {name: StepRules(canaries=rule_set[name].canaries) for name in untried}
        with_canaries = bench.with_checks(checks_from(only))
        for run in clean_runs(with_canaries, _CANARIES_ONLY, seed=seed, seeds=seeds):
            culprit = run.diagnosis.step if run.diagnosis.channel == "canary" else None
            if culprit is not None and culprit in untried:
                rule_set[culprit].canaries = []
                untried.remove(culprit)
                break
            untried -= {call.step for call in run.trace}
            if not untried:
                return
        else:
            return
