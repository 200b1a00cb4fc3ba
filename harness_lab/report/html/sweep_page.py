"""The page for the results of a sweep."""

from collections.abc import Sequence

from harness_lab.engine.results import Results, Trial
from harness_lab.files.writing import FilePath
from harness_lab.gate.baseline import Baseline, CellKey
from harness_lab.gate.verdict import Comparison, judge
from harness_lab.report import tables
from harness_lab.report.gaps import OUTCOME_WORDS, rankings
from harness_lab.report.gate_text import verdict_of
from harness_lab.report.html.examples import (
    MOST_EXAMPLES,
    MOST_GAPS,
    examples_in,
    severity,
    square_of,
)
from harness_lab.report.html.page import Pool, write_page
from harness_lab.report.html.trial_entries import traces_left_out, trial_entries

_MOST_ROWS = 200


def write_sweep_page(
    path: FilePath,
    results: Results,
    baseline: Baseline | None = None,
    comparison: Comparison | None = None,
) -> None:
    every_example, pool = examples_in(results), Pool()
    examples = every_example[:MOST_EXAMPLES]
    entries = trial_entries(results, examples, pool)
    # The worst example of a square or cell comes last, and so is the one that it opens.
    numbered = sorted(enumerate(e.trial for e in examples), key=lambda e: severity(e[1]))[::-1]
    if baseline is not None and comparison is None:
        comparison = judge(baseline, results)
    sections = {p: tables.scored_by_mode(results, p) for p in results.sections}
    write_page(
        path,
        "sweep.html.j2",
        entries,
        pool,
        results=results,
        sections=sections,
        gaps={ranking.section: ranking.gaps[:MOST_GAPS] for ranking in rankings(results)},
        entry_of_square={square_of(trial): number for number, trial in numbered},
        entry_of_cell={CellKey.of(trial): number for number, trial in numbered},
        examples=len(entries),
        trace_notes=notes if isinstance(notes := results.extras.get("traces_notes"), list) else [],
        before=_localized_in(baseline, results),
        comparison=comparison,
        verdict=comparison and verdict_of(comparison),
        alarms=[(case, alarm) for case in results.cases for alarm in case.false_alarms],
        with_trace=sum(entry.trace is not None for entry in entries),
        left_out=traces_left_out(entries),
        unlisted=len(every_example) - len(examples),
        tables=tables,
        words=OUTCOME_WORDS,
        by_layer=_by_layer,
        worst_outcome=_worst_outcome,
        cell_of=CellKey.of,
        most_rows=_MOST_ROWS,
    )


def _by_layer(trials: Sequence[Trial]) -> dict[str, list[Trial]]:
    return tables.group(trials, lambda trial: trial.layer)


def _worst_outcome(trials: Sequence[Trial]) -> tuple[str, int]:
    worst = min(trials, key=severity).outcome
    return worst, sum(trial.outcome == worst for trial in trials)


def _localized_in(
    baseline: Baseline | None, results: Results
) -> dict[tuple[str, str], tables.Ratio]:
    """By section and mode. A baseline does not say which of its steps are stand-ins."""
    stand_ins = {(t.step, t.persistence): t.section for t in results.trials if t.stand_in}
    ratios: dict[tuple[str, str], tables.Ratio] = {}
    for key, cell in baseline.cells.items() if baseline else ():
        section = stand_ins.get((key.step, key.persistence), key.persistence)
        section = "code" if key.operator.startswith("code.") else section
        part, whole = ratios.get((section, key.mode), (0, 0))
        total = tables.Ratio(part + cell.total.localized, whole + cell.total.scored)
        ratios[section, key.mode] = total
    return ratios
