"""For each cell that failed the gate, a trial that shows why."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from harness_lab.sweep.engine.results import Results, Trial
from harness_lab.sweep.engine.score import SCORED
from harness_lab.sweep.gate.baseline import Baseline, Cell, CellKey
from harness_lab.sweep.gate.counts import is_worse, outcomes_in
from harness_lab.sweep.gate.verdict import GateVerdict

_WORST_FIRST = ("silent_wrong", "reached_model", "unnoticed")


class WorseTrial(NamedTuple):
    """`before` has the outcomes that it can have had in the baseline.

    It is `certain` to have got worse if each of them is better. A baseline holds only counts, so
    otherwise it merely has an outcome that became more common. `added` is how many more trials of
    its cell have that outcome.
    """

    trial: Trial
    before: tuple[str, ...]
    certain: bool
    added: int = 0


def worse_trials(
    baseline: Baseline, results: Results, comparison: GateVerdict
) -> dict[CellKey, WorseTrial]:
    """A cell that disappeared, or only lost cases, has none."""
    cells: dict[CellKey, list[Trial]] = defaultdict(list)
    for trial in results.trials if comparison.regressions else ():
        if trial.outcome in SCORED and (key := CellKey.of(trial)) in comparison.regressions:
            cells[key].append(trial)
    if not cells:
        return {}
    now = Baseline.of(results)
    pairs = zip(baseline.cases, now.cases, strict=False)
    same_trials = (baseline.seeds, baseline.draw) == (now.seeds, now.draw) and all(
        a.input == b.input for a, b in pairs
    )
    found = {}
    for key, trials in cells.items():
        old = baseline.cells[key] if same_trials else replace(baseline.cells[key], case_rows="")
        if best := min(_candidates(old, trials), key=_preference, default=None):
            outcome = best.trial.outcome
            added = sum(t.outcome == outcome for t in trials) - outcomes_in(old.total)[outcome]
            found[key] = best._replace(certain=best.certain and same_trials, added=added)
    return found


def _preference(worse: WorseTrial) -> tuple[bool, ...]:
    """A trial that hung is not run again, and so has no trace."""
    outcome = worse.trial.outcome
    return not worse.certain, outcome == "hung", *(outcome != each for each in _WORST_FIRST)


def _candidates(old: Cell, trials: list[Trial]) -> Iterator[WorseTrial]:
    """Each case is held against its own counts where they are known, and else the cell's."""
    scopes: dict[int | None, list[Trial]] = defaultdict(list)
    for trial in trials:
        scopes[trial.case if old.counts_of(trial.case) else None].append(trial)
    for case, own in scopes.items():
        was = old.total if case is None else old.counts_of(case) or old.total
        before, now = outcomes_in(was), Counter(trial.outcome for trial in own)
        for outcome, count in now.items():
            worse = [is_worse(outcome, than=other) for other in before]
            if any(worse) and count * was.scored > before[outcome] * len(own):
                trial = next(trial for trial in own if trial.outcome == outcome)
                may_be_new = len(own) > was.scored or (case is None and old.case_rows != "")
                yield WorseTrial(trial, tuple(before), all(worse) and not may_be_new)
