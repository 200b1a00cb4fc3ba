"""What a page lists of the change from a baseline."""

from collections.abc import Mapping
from typing import NamedTuple

from harness_lab.analysis.advise.harm import severity
from harness_lab.cli.report.gaps import leading_mode
from harness_lab.sweep.engine.results import Results, Trial
from harness_lab.sweep.gate.baseline import Baseline, CellKey
from harness_lab.sweep.gate.verdict import GateVerdict, judge
from harness_lab.sweep.gate.worse_trials import WorseTrial, worse_trials

MOST_ROWS = 200


class WorseRow(NamedTuple):
    """Cells that got worse alike in several modes. The mode that it opens is first in `cells`."""

    cells: list[CellKey]
    change: str
    worse: WorseTrial | None


class GateRows(NamedTuple):
    """`others` are the failures that are no cell: false alarms that rose, or lost cases."""

    comparison: GateVerdict
    rows: list[WorseRow]
    others: list[str]
    worse: Mapping[CellKey, WorseTrial]

    @property
    def trials(self) -> list[Trial]:
        """Those that the listed rows open, then those of their other modes."""
        rows = self.rows[:MOST_ROWS]
        cells = [row.cells[0] for row in rows] + [key for row in rows for key in row.cells[1:]]
        return [self.worse[key].trial for key in cells if key in self.worse]


def gate_rows(baseline: Baseline, results: Results, comparison: GateVerdict | None) -> GateRows:
    """The user's own steps first, and the most harmful of them."""
    comparison = comparison or judge(baseline, results)
    worse, others = worse_trials(baseline, results, comparison), []
    same: dict[tuple[CellKey, str], list[CellKey]] = {}
    for key, sentence in comparison.regressions.items():
        if isinstance(key, CellKey):
            change = sentence.removeprefix(f"{key}: ")
            same.setdefault((key._replace(mode=""), change), []).append(key)
        else:
            others.append(sentence)
    rows = []
    for (_, change), cells in same.items():
        mode = leading_mode([key.mode for key in cells])
        cells.sort(key=lambda key: key.mode != mode)
        rows.append(WorseRow(cells, change, worse.get(cells[0])))

    def rank(row: WorseRow) -> tuple[int, ...]:
        if row.worse is None:
            return (2,)
        return row.worse.trial.stand_in, severity(row.worse.trial.outcome), -row.worse.added

    return GateRows(comparison, sorted(rows, key=rank), others, worse)
