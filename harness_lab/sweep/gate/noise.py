"""Which outcomes vary by themselves, as a second sweep shows, and what chance then explains."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction
from itertools import product
from math import comb

from harness_lab.core.significance import ALPHA, chance_of_drop, fewest_cases, fisher_drop
from harness_lab.sweep.engine.results import Results
from harness_lab.sweep.gate.baseline import (
    Baseline,
    Cell,
    CellKey,
    Counts,
    counts_by_case,
    total_of,
)
from harness_lab.sweep.gate.counts import BETTER, BETTER_IN_A_RECORDING, merit, worse_counts
from harness_lab.sweep.gate.differences import Drop

# Stands beside the names of the counts, for the clean runs.
_ALARMS = "false_alarms"
_STEEP = Fraction(1, 2)
_EVERYTHING = frozenset({*Counts._fields, _ALARMS})


def varying_between(first: Results, second: Results) -> dict[CellKey | str, set[str]]:
    """For each cell or mode, the counts that differ in some case."""
    varying: dict[CellKey | str, set[str]] = defaultdict(set)
    ours, theirs = counts_by_case(first), counts_by_case(second)
    for key in ours.keys() | theirs.keys():
        one, other = ours.get(key, {}), theirs.get(key, {})
        if one.keys() != other.keys():
            varying[key] |= _EVERYTHING
        for case in one.keys() & other.keys():
            for name, a, b in zip(Counts._fields, one[case], other[case], strict=True):
                if a != b:
                    varying[key].add(name)
    for mode, *_ in _alarms_of(first) ^ _alarms_of(second):
        varying[mode] |= _EVERYTHING
    return dict(varying)


def _alarms_of(results: Results) -> set[tuple[str, int, int]]:
    return {(a.mode, case.seed, case.case) for case in results.cases for a in case.false_alarms}


def lack_of_cases(baseline: Baseline, cases: int) -> str | None:
    """Why this many cases cannot pass the gate, if the harness is noisy."""
    needed = fewest_cases(_level_of(baseline))
    return f"a noisy harness needs {needed} cases or more, not {cases}" if cases < needed else None


def _level_of(baseline: Baseline) -> float:
    # Bonferroni's correction: uncorrected, 60 cells fail an unchanged harness half the time.
    counts = BETTER_IN_A_RECORDING if baseline.options.get("recorded") else BETTER
    return ALPHA / (len(counts) * len(baseline.cells) + len(baseline.alarms))


class Noise:
    """What is known of how a harness's outcomes vary by themselves.

    `varying` is what a second sweep showed. Without one, any count of any cell may vary.
    """

    def __init__(
        self, before: Baseline, now: Baseline, varying: dict[CellKey | str, set[str]] | None
    ) -> None:
        self._before, self._now, self._varying = before, now, varying
        self._anywhere = _EVERYTHING if varying is None else frozenset().union(*varying.values())
        self._level = _level_of(before)

    def explains(self, drop: Drop) -> bool:
        names = drop.counts or ["scored" if isinstance(drop.key, CellKey) else _ALARMS]
        if not self._anywhere.issuperset(names):
            return False
        return self._chance_of(drop) > self._level and not self._came_again(drop, names)

    def explains_new(self, key: CellKey) -> bool:
        """Whether the baseline's sweep may just not have happened to reach this cell."""
        if "scored" not in self._anywhere or self._before.asked != self._now.asked:
            return False
        has = self._now.cells[key].cases.total()
        return _chance_of_fewer(has, self._now, 0, self._before) > self._level

    def doubts(self, dips: Sequence[Drop]) -> Iterator[str]:
        """Where there are too few cases for a test that passes to mean anything."""
        if lack := lack_of_cases(self._before, min(self._before.case_count, self._now.case_count)):
            yield lack
            return
        needed = fewest_cases(self._level)
        thin: dict[tuple[str, str], list[CellKey]] = defaultdict(list)
        for key, old in self._before.cells.items():
            if min(old.cases.total(), self._now.cells.get(key, old).cases.total()) < needed:
                thin[key.mode, key.step].append(key)
        by_key = {dip.key: dip for dip in dips}
        for (mode, step), keys in thin.items():
            own = [by_key[key] for key in keys if key in by_key]
            if self._is_gone(mode, step, own) or self._fell(keys, own):
                yield f"({mode}, {step}) is worse, but its cells have fewer than {needed} cases"

    def _came_again(self, drop: Drop, names: Collection[str]) -> bool:
        """Noise in other cells does not explain that the very same cases fell twice."""
        if self._varying is None or not isinstance(drop.key, CellKey):
            return False
        if self._varying.get(drop.key, set()).issuperset(names):
            return False
        ways = comb(self._before.cells[drop.key].cases.total(), drop.cases)
        return ways >= 1 / Fraction(self._level)

    def _chance_of(self, drop: Drop) -> float:
        if isinstance(drop.key, str):
            was, now = self._before.alarms[drop.key], self._now.alarms[drop.key]
            quiet_before, quiet = was.cases - was.cases_with_alarm, now.cases - now.cases_with_alarm
            return fisher_drop(quiet_before, was.cases, quiet, now.cases)
        old, new = self._before.cells[drop.key], self._now.cells.get(drop.key)
        if new and drop.counts:
            return _chance_of_cell(old, new, drop.counts)
        has = new.cases.total() if new else 0
        return _chance_of_fewer(old.cases.total(), self._before, has, self._now)

    def _is_gone(self, mode: str, step: str, dips: list[Drop]) -> bool:
        """A cell of few cases is often missing by chance, but a whole step seldom is."""
        if any((key.mode, key.step) == (mode, step) for key in self._now.cells):
            return False
        return any(self._chance_of(dip) <= ALPHA for dip in dips)

    def _fell(self, keys: list[CellKey], dips: list[Drop]) -> bool:
        """Whether one of a step's thin cells fell by half, or all of them together fell.

        They share their cases and are not independent, so a drop is a doubt and no failure.
        """
        kept = [key for key in keys if key in self._now.cells]
        names = {name for dip in dips for name in dip.counts}
        if not names:
            return False
        for key, name in product(kept, names):
            was, now = self._before.cells[key].total, self._now.cells[key].total
            if name in worse_counts(was, now) and merit(was, name) - merit(now, name) >= _STEEP:
                return True
        old, new = (
            _pooled([side.cells[key] for key in kept]) for side in (self._before, self._now)
        )
        return _chance_of_cell(old, new, names) <= self._level


def _pooled(cells: list[Cell]) -> Cell:
    return Cell(total_of(cell.total for cell in cells), sum((c.cases for c in cells), Counter()))


def _chance_of_cell(old: Cell, new: Cell, names: Collection[str]) -> float:
    def rates(cell: Cell, name: str) -> Counter[Fraction]:
        return Counter(merit(counts, name) for counts in cell.cases.elements())

    return min(chance_of_drop(rates(old, name), rates(new, name)) for name in names)


def _chance_of_fewer(had: int, first: Baseline, has: int, second: Baseline) -> float:
    return fisher_drop(had, max(had, first.case_count), has, max(has, second.case_count))
