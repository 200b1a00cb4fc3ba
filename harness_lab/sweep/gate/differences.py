"""How a sweep differs from its baseline, case by case, before any allowance for chance."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness_lab.sweep.engine.results import Results
from harness_lab.sweep.gate.baseline import (
    Baseline,
    Cell,
    CellKey,
    Counts,
    counts_by_case,
    total_of,
)
from harness_lab.sweep.gate.cases import cases_gone, former_numbers
from harness_lab.sweep.gate.counts import BETTER, change_in, is_worse, outcomes_in, worse_counts


class Drop(NamedTuple):
    """A cell or a mode that is worse, or may be.

    counts: the names of those that are worse. None are where trials are gone, or alarms rose.
    cases: how many cases are known to be worse.
    certain: False where other trials, and not a change of the harness, can explain it.
    """

    key: CellKey | str
    change: str
    counts: Sequence[str] = ()
    cases: int = 0
    certain: bool = True


class Differences:
    def __init__(self, before: Baseline, now: Baseline, results: Results) -> None:
        self._before, self._now, self._results = before, now, results
        self._by_case = counts_by_case(results)
        self.cases_gone = cases_gone(before, now, results)
        self._former = former_numbers(before, now, results)
        # Then each case that kept its place has the very trials that it had.
        self.same_plan = before.seeds == now.seeds and before.draw == now.draw
        self._is_part = now.seeds.start in before.seeds and now.seeds[-1] in before.seeds

    def drops(self) -> Iterator[Drop]:
        alarmed = {drop.key: drop for drop in self._risen_alarms()}
        yield from alarmed.values()
        erred = {CellKey.of(trial) for trial in self._results.trials if trial.outcome == "error"}
        for key, old in self._before.cells.items():
            if key in self._now.cells:
                drop = self._worse(key, old)
                # These losses of trials are reported once, and not again in each cell.
                if not (drop or self.cases_gone or key in erred or key.mode in alarmed):
                    drop = self._shrunk(key, old)
                if drop:
                    yield drop
            elif not (key in erred or self._was_left_out(key) or self._went_with_its_cases(old)):
                was = f"{old.total.localized}/{old.total.scored}"
                yield Drop(key, f"disappeared (localized was {was})", cases=old.cases.total())

    def _worse(self, key: CellKey, old: Cell) -> Drop | None:
        """Other cases that are new or better must not make up for one that is worse."""
        new = self._now.cells[key].total
        worse, unsure = [], 0
        for case, counts in self._by_case[key].items():
            former = self._former.get(case)
            if former is None and self.same_plan:
                continue
            own = None if former is None else old.counts_of(former)
            if self.same_plan and former == case:
                if own and worse_counts(own, counts):
                    worse.append((own, counts))
                continue
            was = own if own and former == case and self._is_part else old.total
            if _has_outcome_below_all(was, counts):
                worse.append((was, counts))
            else:
                unsure += _has_outcome_below_any(own or old.total, counts)
        # Without some of its cases a cell has another rate, though no trial is worse.
        goes_by_case = self.cases_gone and _has_each_case(old)
        if self.same_plan and not goes_by_case and (names := worse_counts(old.total, new)):
            return Drop(key, change_in(names, old.total, new), names, len(worse))
        if worse:
            was, counts = (total_of(side) for side in zip(*worse, strict=True))
            names = worse_counts(was, counts) or worse_counts(*worse[0])
            change = f"in {len(worse)} of its cases, {change_in(names, was, counts)}"
            return Drop(key, change, names, len(worse))
        if unsure:
            names = worse_counts(old.total, new) or list(BETTER)
            return Drop(key, change_in(names, old.total, new), names, certain=False)
        return None

    def _shrunk(self, key: CellKey, old: Cell) -> Drop | None:
        if not self.same_plan:
            return None
        scored, lost = self._by_case[key], 0
        for case, former in self._former.items():
            if old.case_rows and (own := old.counts_of(former)):
                lost += case not in scored or scored[case].scored < own.scored
        kept = [counts for case, counts in scored.items() if case in self._former]
        had = old.cases.total()
        if len(kept) < had:
            return Drop(
                key, f"scored in {len(kept)} cases, and in {had} before", (), had - len(kept)
            )
        if lost or total_of(kept).scored < old.total.scored:
            return Drop(key, "some of its trials are no longer scored", (), lost)
        return None

    def _risen_alarms(self) -> Iterator[Drop]:
        for mode, now in self._now.alarms.items():
            if (was := self._before.alarms.get(mode)) is None:
                continue
            in_former_cases = sum(
                case.case in self._former and any(a.mode == mode for a in case.false_alarms)
                for case in self._results.cases
            )
            rate_rose = now.false_alarms * was.clean_runs > was.false_alarms * now.clean_runs
            if self._before.draw != self._now.draw:
                # A sample may have drawn just the cases that had alarms.
                rate_rose = now.false_alarms > was.false_alarms
            if rate_rose or (self._is_part and in_former_cases > was.false_alarms):
                change = "false alarms rose from {}/{} to {}/{}".format(*was[:2], *now[:2])
                yield Drop(mode, change)

    def _went_with_its_cases(self, old: Cell) -> bool:
        is_known = self.cases_gone and self.same_plan and _has_each_case(old)
        return bool(is_known) and not any(map(old.counts_of, self._former.values()))

    def _was_left_out(self, key: CellKey) -> bool:
        """Whether the sample that was asked for explains that a cell has no score."""
        left_out = self._results.extras.get("left_out")
        if left_out is None or self.same_plan or key.mode not in self._results.modes:
            return False
        unscored = any(CellKey.of(trial) == key for trial in self._results.trials)
        return unscored or bool(left_out["cases_not_planned"]) or list(key[1:]) in left_out["cells"]


def _has_each_case(cell: Cell) -> bool:
    return bool(cell.case_rows) or len(cell.cases) == 1


def _has_outcome_below_all(old: Counts, new: Counts) -> bool:
    return any(all(is_worse(now, than=was) for was in outcomes_in(old)) for now in outcomes_in(new))


def _has_outcome_below_any(old: Counts, new: Counts) -> bool:
    return any(is_worse(now, than=was) for was in outcomes_in(old) for now in outcomes_in(new))
