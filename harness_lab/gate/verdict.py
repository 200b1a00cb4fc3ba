"""The CI gate: compares a sweep with a baseline, cell by cell."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial

from harness_lab.engine.results import Results
from harness_lab.errors import NothingToScore
from harness_lab.files.writing import FilePath
from harness_lab.gate.baseline import Alarms, Baseline, Cell, CellKey, Counts
from harness_lab.gate.significance import ALPHA, chance_of_drop, fewest_cases, fisher_drop

# The direction in which each count is better.
_BETTER = {"localized": 1, "detected": 1, "misblamed": -1, "silent_wrong": -1, "hung": -1}
_TESTED_UNDER_NOISE = ("localized", "detected", "silent_wrong")


@dataclass(slots=True)
class Comparison:
    """A sentence for each cell concerned. A mode's name stands for its false alarms."""

    noisy: bool
    regressions: dict[CellKey | str, str] = field(default_factory=dict)
    # Worse, but no more than chance explains.
    dips: dict[CellKey | str, str] = field(default_factory=dict)
    improvements: dict[CellKey | str, str] = field(default_factory=dict)
    new_cells: dict[CellKey | str, str] = field(default_factory=dict)
    # Why the gate cannot say that all is well.
    doubts: list[str] = field(default_factory=list)


def judge(
    before: Baseline,
    results: Results,
    *,
    noisy: bool | None = None,
    sweep_again: Callable[[], Results] | None = None,
) -> Comparison:
    """Noise that shows only under faults is found by `sweep_again`, before failing on it."""
    now = Baseline.of(results)
    comparison = _compare(
        before, now, results, (before.noisy or now.noisy) if noisy is None else noisy
    )
    if noisy is None and comparison.regressions and not comparison.noisy and sweep_again:
        again = Baseline.of(sweep_again())
        if (again.cells, again.alarms) != (now.cells, now.alarms):
            return _compare(before, now, results, noisy=True)
    return comparison


def update_baseline(
    path: FilePath, results: Results, before: Baseline | None, *, noisy: bool | None = None
) -> Baseline:
    """A baseline once marked noisy stays so, unless told otherwise."""
    if problems := doubts_about(results):
        raise NothingToScore(f"baseline not written: {'; '.join(problems)}")
    stays_noisy = noisy is None and before is not None and before.noisy
    baseline = Baseline.of(results, noisy=stays_noisy or noisy)
    baseline.save(path)
    return baseline


def doubts_about(results: Results) -> list[str]:
    """Why a sweep can neither pass the gate nor become a baseline."""
    doubts = [] if results.complete else ["the sweep is incomplete"]
    if modes := results.unscored_modes:
        doubts.append(f"no score for {', '.join(modes)}")
    if errors := sum(trial.outcome == "error" for trial in results.trials):
        doubts.append(f"{errors} trials ended in error")
    return doubts


def _compare(before: Baseline, now: Baseline, results: Results, noisy: bool) -> Comparison:
    comparison = Comparison(noisy, doubts=doubts_about(results))
    if not results.complete:
        return comparison
    # Bonferroni's correction: uncorrected, 60 cells fail an unchanged harness half the time.
    level = ALPHA / (len(_TESTED_UNDER_NOISE) * len(before.cells) + len(before.alarms))
    needed = fewest_cases(level)
    cases = min(max((a.cases for a in side.alarms.values()), default=0) for side in (before, now))
    if noisy and cases < needed:
        comparison.doubts.append(f"a noisy harness needs {needed} cases or more, not {cases}")

    def worse(key: CellKey | str, change: str, chance: Callable[[], float], sample: int) -> None:
        if not noisy or chance() <= level:
            comparison.regressions[key] = f"{key}: {change}"
            return
        comparison.dips[key] = f"{key}: {change}"
        if sample < needed <= cases:
            comparison.doubts.append(f"{key} is worse, but has only {sample} of {needed} cases")

    lost = {CellKey.of(trial) for trial in results.trials if trial.outcome == "error"}
    for key, old in before.cells.items():
        new = now.cells.get(key)
        if new is None and key not in lost:
            change = f"disappeared (localized was {old.total.localized}/{old.total.scored})"
            worse(key, change, partial(_chance_of_vanishing, old, cases), 0)
        elif new is not None and (counts := _worse_counts(old.total, new.total)):
            sample = min(old.cases.total(), new.cases.total())
            worse(key, _change(counts, old, new), partial(_chance_of_cell, old, new), sample)
        elif new is not None and (counts := _worse_counts(new.total, old.total)):
            comparison.improvements[key] = f"{key}: {_change(counts, old, new)}"
    for key in sorted(now.cells.keys() - before.cells.keys()):
        total = now.cells[key].total
        comparison.new_cells[key] = f"{key}: localized {total.localized}/{total.scored}"
    for mode, alarms in now.alarms.items():
        was = before.alarms.get(mode, alarms)
        if alarms.false_alarms * was.clean_runs > was.false_alarms * alarms.clean_runs:
            change = "false alarms rose from {}/{} to {}/{}".format(*was[:2], *alarms[:2])
            worse(mode, change, partial(_chance_of_alarms, was, alarms), cases)
    return comparison


def _merit(counts: Counts, name: str) -> Fraction:
    return _BETTER[name] * Fraction(getattr(counts, name), counts.scored)


def _worse_counts(old: Counts, new: Counts) -> list[str]:
    gain = {name: _merit(new, name) - _merit(old, name) for name in _BETTER}
    # A wrong name is worse than none, but better than not noticing at all.
    gain["misblamed"] += max(gain["detected"], Fraction(0))
    return [name for name in _BETTER if gain[name] < 0]


def _change(counts: list[str], old: Cell, new: Cell) -> str:
    def show(cell: Cell, name: str) -> str:
        return f"{getattr(cell.total, name)}/{cell.total.scored}"

    return ", ".join(f"{name} {show(old, name)} -> {show(new, name)}" for name in counts)


def _chance_of_cell(old: Cell, new: Cell) -> float:
    def rates(cell: Cell, name: str) -> Counter[Fraction]:
        return Counter(_merit(counts, name) for counts in cell.cases.elements())

    return min(chance_of_drop(rates(old, n), rates(new, n)) for n in _TESTED_UNDER_NOISE)


def _chance_of_vanishing(old: Cell, cases: int) -> float:
    return fisher_drop(old.cases.total(), max(cases, old.cases.total()), 0, cases)


def _chance_of_alarms(old: Alarms, new: Alarms) -> float:
    return fisher_drop(
        old.cases - old.cases_with_alarm, old.cases, new.cases - new.cases_with_alarm, new.cases
    )
