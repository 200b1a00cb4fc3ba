"""The trials of a few cases, planned once and run again under other checks."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from harness_lab.bench import Bench, case_of, definition_of
from harness_lab.engine.options import Coverage
from harness_lab.engine.plan import wanted_faults
from harness_lab.engine.score import SCORED
from harness_lab.engine.trial import TrialRun
from harness_lab.faults.injection import InjectionPoint
from harness_lab.runtime.modes import Mode


class Aim(NamedTuple):
    case: int
    point: InjectionPoint


class TrialSet:
    def __init__(self, bench: Bench, cases: list[int], mode: Mode, faults: tuple[str, ...]) -> None:
        self.bench = copy.copy(bench)
        self.bench.cases = [case_of(bench, index) for index in cases]
        self.cases = cases
        self.mode = mode
        self.faults = faults

    def all_trials(self) -> Iterator[tuple[Aim, TrialRun]]:
        """Those that are scored, with the bench as it is."""
        wanted = wanted_faults(self.bench.faults, self.faults)
        for case in range(len(self.cases)):
            prepared = definition_of(self.bench).prepare(
                wanted, Coverage((self.mode,)), self.bench.seed, case
            )
            for mode, point in prepared.planned():
                attempt = prepared.attempt(mode, point)
                if attempt.trial.outcome in SCORED:
                    yield Aim(case, point), attempt

    def again(
        self, checks: Any, aims: Iterable[Aim], mode: Mode | None = None
    ) -> tuple[dict[Aim, TrialRun], int]:
        """These trials with more checks, and how many of all the cases raise a false alarm."""
        mode = mode or self.mode
        bench = self.bench.with_checks(checks)
        prepared = [
            definition_of(bench).prepare((), Coverage((mode,)), bench.seed, case)
            for case in range(len(self.cases))
        ]
        attempts = {
            aim: prepared[aim.case].attempt(mode, aim.point)
            for aim in aims
            if prepared[aim.case].quiet_modes
        }
        return attempts, sum(not case.quiet_modes for case in prepared)


def localized(attempts: dict[Aim, TrialRun]) -> set[Aim]:
    return {aim for aim, attempt in attempts.items() if attempt.trial.outcome == "localized"}
