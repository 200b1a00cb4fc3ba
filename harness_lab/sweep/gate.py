"""The CI gate: compares a sweep with a baseline, cell by cell."""

from dataclasses import dataclass, field
from fractions import Fraction

from harness_lab.sweep.baseline import Baseline, Cell, CellKey


@dataclass(slots=True)
class Comparison:
    """Each list holds one sentence for each cell or mode concerned."""

    regressions: list[str] = field(default_factory=list)
    improvements: list[str] = field(default_factory=list)
    new_cells: list[str] = field(default_factory=list)


def compare(before: Baseline, now: Baseline) -> Comparison:
    comparison = Comparison()
    for key, old in before.cells.items():
        new = now.cells.get(key)
        if new is None:
            comparison.regressions.append(f"{key}: disappeared (was {_show(old, 'localized')})")
        elif worse := _changes(old, new):
            comparison.regressions.append(_sentence(key, worse, old, new))
        elif better := _changes(new, old):
            comparison.improvements.append(_sentence(key, better, old, new))
    comparison.new_cells = [
        f"{key}: localized {_show(cell, 'localized')}"
        for key, cell in now.cells.items()
        if key not in before.cells
    ]
    for mode, (alarms, runs) in now.false_alarms.items():
        old_alarms, old_runs = before.false_alarms.get(mode, (alarms, runs))
        if alarms * old_runs > old_alarms * runs:
            comparison.regressions.append(
                f"{mode}: false alarms rose from {old_alarms}/{old_runs} to {alarms}/{runs}"
            )
    return comparison


def _changes(old: Cell, new: Cell) -> list[str]:
    """The counts in which `new` is worse than `old`."""

    def rise(count: str) -> Fraction:
        return Fraction(getattr(new, count), new.scored) - Fraction(getattr(old, count), old.scored)

    worse = [count for count in ("localized", "detected") if rise(count) < 0]
    worse += [count for count in ("silent_wrong", "hung") if rise(count) > 0]
    # A wrong name is worse than none, but better than not noticing at all.
    if rise("misblamed") > max(rise("detected"), Fraction(0)):
        worse.append("misblamed")
    return worse


def _sentence(key: CellKey, counts: list[str], old: Cell, new: Cell) -> str:
    return f"{key}: " + ", ".join(f"{c} {_show(old, c)} -> {_show(new, c)}" for c in counts)


def _show(cell: Cell, count: str) -> str:
    return f"{getattr(cell, count)}/{cell.scored}"
