"""The CI gate: compares a sweep with a baseline, cell by cell."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial

from harness_lab.engine.results import Results
from harness_lab.errors import NothingToScore
from harness_lab.files.writing import FilePath
from harness_lab.gate.baseline import Alarms, Baseline, Cell, CellKey, Counts
from harness_lab.gate.cases import answers_changed, cases_gone
from harness_lab.gate.samples import cannot_be_part_of, drew_otherwise, may_be_left_out
from harness_lab.gate.significance import ALPHA, chance_of_drop, fewest_cases, fisher_drop

# The direction in which each count is better.
_BETTER = {"localized": 1, "detected": 1, "misblamed": -1, "silent_wrong": -1, "hung": -1}
_TESTED_UNDER_NOISE = ("localized", "detected", "silent_wrong")
# The key of the regression that says that cases are gone.
CASES = "cases"
UPDATE = "--update (in pytest, --update-baselines)"


@dataclass(slots=True)
class Comparison:
    """A sentence for each cell concerned. A mode's name stands for its false alarms."""

    noisy: bool
    regressions: dict[CellKey | str, str] = field(default_factory=dict)
    # Worse, but no more than chance explains.
    dips: dict[CellKey | str, str] = field(default_factory=dict)
    improvements: dict[CellKey | str, str] = field(default_factory=dict)
    new_cells: dict[CellKey | str, str] = field(default_factory=dict)
    # That the clean answers differ. It fails nothing.
    answers: str | None = None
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
    may_be_noise = comparison.regressions.keys() - {CASES} and not comparison.noisy
    if noisy is None and may_be_noise and sweep_again:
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


def lack_of_cases(baseline: Baseline, cases: int) -> str | None:
    """Why this many cases cannot pass the gate, if the harness is noisy."""
    needed = fewest_cases(_level_of(baseline))
    return f"a noisy harness needs {needed} cases or more, not {cases}" if cases < needed else None


def _level_of(baseline: Baseline) -> float:
    # Bonferroni's correction: uncorrected, 60 cells fail an unchanged harness half the time.
    return ALPHA / (len(_TESTED_UNDER_NOISE) * len(baseline.cells) + len(baseline.alarms))


def _compare(before: Baseline, now: Baseline, results: Results, noisy: bool) -> Comparison:
    comparison = Comparison(noisy, doubts=doubts_about(results))
    if not results.complete:
        return comparison
    if not _scored_alike(before, now):
        comparison.doubts.append(f"the baseline has another scoring, so run again with {UPDATE}")
        return comparison
    level = _level_of(before)
    lack = lack_of_cases(before, min(before.case_count, now.case_count))
    if noisy and lack:
        comparison.doubts.append(lack)
    if gone := cases_gone(before, now, results):
        comparison.regressions[CASES] = gone
    comparison.answers = answers_changed(before, now)

    def worse(key: CellKey | str, change: str, chance: Callable[[], float]) -> None:
        significant = not noisy or chance() <= level
        (comparison.regressions if significant else comparison.dips)[key] = f"{key}: {change}"

    lost = {CellKey.of(trial) for trial in results.trials if trial.outcome == "error"}
    # Otherwise a cell has fewer cases for a reason that is asked for, or reported elsewhere.
    same_cases = before.sample == now.sample and not gone and _alarmed(now) <= _alarmed(before)
    other_trials, was_sample = drew_otherwise(before, now), "drawn" in before.options
    same_cases &= not other_trials
    unsure = 0
    for key, old in before.cells.items():
        new = now.cells.get(key)
        if other_trials and new is None and may_be_left_out(key, results):
            continue
        if other_trials and new and (was_sample or not cannot_be_part_of(old.total, new.total)):
            unsure += was_sample and bool(worse_counts(old.total, new.total))
            continue
        had, has = old.cases.total(), new.cases.total() if new else 0
        chance = partial(_chance_of_shrinking, had, before.case_count, has, now.case_count)
        if new is None and key not in lost:
            change = f"disappeared (localized was {old.total.localized}/{old.total.scored})"
        elif new is None:
            continue
        elif counts := worse_counts(old.total, new.total):
            change, chance = _change(counts, old, new), partial(_chance_of_cell, old, new)
        elif has < had and same_cases and key not in lost and (not noisy or chance() <= level):
            change = f"scored in {has} cases, and in {had} before"
        else:
            if counts := worse_counts(new.total, old.total):
                comparison.improvements[key] = f"{key}: {_change(counts, old, new)}"
            continue
        worse(key, change, chance)
    if unsure:
        comparison.doubts.append(
            f"{unsure} cells are worse, but the baseline is a sample of other trials"
        )
    if noisy and not lack:
        needed = fewest_cases(level)
        comparison.doubts += _doubts_over_thin_cells(before, now, needed, level)
    for key in sorted(now.cells.keys() - before.cells.keys()):
        total = now.cells[key].total
        comparison.new_cells[key] = f"{key}: localized {total.localized}/{total.scored}"
    for mode, alarms in now.alarms.items():
        was = before.alarms.get(mode, alarms)
        if other_trials and not was_sample and alarms.false_alarms <= was.false_alarms:
            continue
        if alarms.false_alarms * was.clean_runs > was.false_alarms * alarms.clean_runs:
            change = "false alarms rose from {}/{} to {}/{}".format(*was[:2], *alarms[:2])
            worse(mode, change, partial(_chance_of_alarms, was, alarms))
    return comparison


def _scored_alike(before: Baseline, now: Baseline) -> bool:
    """Where a file does not name its scoring, only the very same counts show that it is ours."""
    if before.scoring is None:
        return (before.cells, before.alarms) == (now.cells, now.alarms)
    return before.scoring == now.scoring


def _alarmed(baseline: Baseline) -> int:
    return sum(alarms.cases_with_alarm for alarms in baseline.alarms.values())


def _doubts_over_thin_cells(
    before: Baseline, now: Baseline, needed: int, level: float
) -> Iterator[str]:
    """A step that few cases reach has cells too small to test, so they are taken together.

    They share their cases and are not independent, so a drop is a doubt and no failure.
    """
    thin: dict[tuple[str, str], list[tuple[Cell, Cell]]] = defaultdict(list)
    for key, old in before.cells.items():
        new = now.cells.get(key)
        is_thin = new and min(old.cases.total(), new.cases.total()) < needed
        if new and is_thin:
            thin[key.mode, key.step].append((old, new))
    for (mode, step), pairs in thin.items():
        old, new = (_pooled(side) for side in zip(*pairs, strict=True))
        if _chance_of_cell(old, new) <= level:
            yield f"({mode}, {step}) is worse, but its cells have fewer than {needed} cases"


def _pooled(cells: tuple[Cell, ...]) -> Cell:
    total = Counts._make(map(sum, zip(*(cell.total for cell in cells), strict=True)))
    return Cell(total, sum((cell.cases for cell in cells), Counter()))


def _merit(counts: Counts, name: str) -> Fraction:
    return _BETTER[name] * Fraction(getattr(counts, name), counts.scored)


def worse_counts(old: Counts, new: Counts) -> list[str]:
    """The names of the counts whose share is worse."""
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


def _chance_of_shrinking(had: int, cases_before: int, has: int, cases_now: int) -> float:
    return fisher_drop(had, max(had, cases_before), has, max(has, cases_now))


def _chance_of_alarms(old: Alarms, new: Alarms) -> float:
    return fisher_drop(
        old.cases - old.cases_with_alarm, old.cases, new.cases - new.cases_with_alarm, new.cases
    )
