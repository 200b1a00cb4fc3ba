"""For each cell that failed the gate, a trial that shows why."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from harness_lab.engine.results import Results, Trial, tally
from harness_lab.engine.score import SCORED
from harness_lab.gate.baseline import Baseline, Cell, CellKey, Counts
from harness_lab.gate.verdict import Comparison, worse_counts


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
    baseline: Baseline, results: Results, comparison: Comparison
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
    same_trials = baseline.sample == now.sample and all(a.input == b.input for a, b in pairs)
    found = {}
    for key, trials in cells.items():
        old = baseline.cells[key] if same_trials else replace(baseline.cells[key], case_rows="")
        if best := min(_candidates(old, trials), key=_preference, default=None):
            outcome = best.trial.outcome
            added = sum(t.outcome == outcome for t in trials) - _outcomes(old.total)[outcome]
            found[key] = best._replace(certain=best.certain and same_trials, added=added)
    return found


def _preference(worse: WorseTrial) -> tuple[bool, ...]:
    """A trial that hung is not run again, and so has no trace."""
    outcome = worse.trial.outcome
    return not worse.certain, outcome == "hung", outcome != "silent_wrong", outcome != "unnoticed"


def _candidates(old: Cell, trials: list[Trial]) -> Iterator[WorseTrial]:
    """Each case is held against its own counts where they are known, and else the cell's."""
    scopes: dict[int | None, list[Trial]] = defaultdict(list)
    for trial in trials:
        scopes[trial.case if old.counts_in(trial.case) else None].append(trial)
    for case, own in scopes.items():
        was = old.total if case is None else old.counts_in(case) or old.total
        before, now = _outcomes(was), Counter(trial.outcome for trial in own)
        for outcome, count in now.items():
            worse = [bool(worse_counts(_alone(other), _alone(outcome))) for other in before]
            if any(worse) and count * was.scored > before[outcome] * len(own):
                trial = next(trial for trial in own if trial.outcome == outcome)
                may_be_new = len(own) > was.scored or (case is None and old.case_rows != "")
                yield WorseTrial(trial, tuple(before), all(worse) and not may_be_new)


def _outcomes(counts: Counts) -> Counter[str]:
    return +Counter(
        localized=counts.localized,
        misblamed=counts.misblamed,
        unattributed=counts.detected - counts.localized - counts.misblamed,
        silent_wrong=counts.silent_wrong,
        hung=counts.hung,
        unnoticed=counts.scored - counts.detected - counts.silent_wrong - counts.hung,
    )


def _alone(outcome: str) -> Counts:
    counts = tally({outcome: 1})
    return Counts._make(counts[name] for name in Counts._fields)
