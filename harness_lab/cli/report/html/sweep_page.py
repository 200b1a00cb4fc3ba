"""The page for the results of a sweep."""

from collections.abc import Mapping
from operator import attrgetter
from typing import NamedTuple

from harness_lab.analysis.advise.harm import OUTCOME_WORDS, Harm, Harms, severity
from harness_lab.cli.report import tables
from harness_lab.cli.report.gaps import Ranking, leading_mode, ranking_of
from harness_lab.cli.report.gate_text import gate_notes, verdict_of
from harness_lab.cli.report.html.examples import MOST_EXAMPLES, MOST_GAPS, examples_in, square_of
from harness_lab.cli.report.html.gate_rows import MOST_ROWS, gate_rows
from harness_lab.cli.report.html.page import Entry, Pool, write_page
from harness_lab.cli.report.html.trial_entries import traces_left_out, trial_entries
from harness_lab.cli.report.masking import Mask
from harness_lab.cli.report.sweep_text import advise_command
from harness_lab.core.files.writing import FilePath
from harness_lab.sweep.engine.results import Results, Trial
from harness_lab.sweep.gate.baseline import Baseline
from harness_lab.sweep.gate.verdict import GateVerdict

_MOST_GAPS_LISTED = 500
_MOST_WORSE_OPEN = 15


class _Mode(NamedTuple):
    """One section in one mode. `squares` is by step or layer, and class of fault."""

    trials: list[Trial]
    ranking: Ranking
    step_squares: dict[tuple[str, str], Harm]
    layer_squares: dict[tuple[str, str], Harm]


def write_sweep_page(
    path: FilePath,
    results: Results,
    baseline: Baseline | None = None,
    comparison: GateVerdict | None = None,
) -> None:
    gate = gate_rows(baseline, results, comparison) if baseline else None
    examples, pool, harms = (
        examples_in(results, gate.trials if gate else ()),
        Pool(),
        Harms(results),
    )
    worse = gate.worse.values() if gate else ()
    mask = Mask.for_results(results)
    entries = trial_entries(results, examples[:MOST_EXAMPLES], worse, pool, mask)
    sections = {section: _modes(results, section, harms) for section in results.sections}
    leading = {name: modes[leading_mode(modes)] for name, modes in sections.items() if modes}
    for gap in (gap for mode in leading.values() for gap in mode.ranking.gaps):
        if gap.example in entries:
            entries[gap.example].remedy = gap.remedy
    with_gaps = next((mode.ranking for mode in leading.values() if mode.ranking.gaps), None)
    write_page(
        path,
        "sweep.html.j2",
        list(entries.values()),
        pool,
        mask,
        results=results,
        sections=sections,
        leading=leading,
        entry_of={trial: number for number, trial in enumerate(entries)},
        entry_of_square=_entries_of_squares(entries),
        gate=gate,
        verdict=gate and verdict_of(gate.comparison),
        gate_notes=list(gate_notes(gate.comparison)) if gate else [],
        before=_localized_in(baseline, results),
        alarms=[(case, alarm) for case in results.cases for alarm in case.false_alarms],
        with_trace=sum(entry.trace is not None for entry in entries.values()),
        left_out=traces_left_out(entries.values()),
        unlisted=sum(trial not in entries for trial in examples),
        trace_notes=notes if isinstance(notes := results.extras.get("traces_notes"), list) else [],
        advise=with_gaps and advise_command(results, with_gaps.mode),
        first_with_gaps=with_gaps and with_gaps.section,
        tables=tables,
        words=OUTCOME_WORDS,
        most_gaps=MOST_GAPS,
        most_gaps_listed=_MOST_GAPS_LISTED,
        most_worse=_MOST_WORSE_OPEN,
        most_rows=MOST_ROWS,
    )


def _modes(results: Results, section: str, harms: Harms) -> dict[str, _Mode]:
    """Those that have a score."""
    by_mode = tables.scored_by_mode(results, section)

    def squares(trials: list[Trial], row: str) -> dict[tuple[str, str], Harm]:
        groups = tables.group(trials, attrgetter(row, "fault"))
        return {key: harms.of(own) for key, own in groups.items()}

    return {
        mode: _Mode(
            trials,
            ranking_of(section, mode, by_mode, harms),
            squares(trials, "step"),
            squares(trials, "layer"),
        )
        for mode, trials in by_mode.items()
        if trials
    }


def _entries_of_squares(entries: Mapping[Trial, Entry]) -> dict[object, int]:
    """A square opens an example of its worst outcome, and if it can, one with a trace."""
    found: dict[object, int] = {}
    ranks = [(severity(entry.tone), entry.trace is None) for entry in entries.values()]
    for number, trial in sorted(enumerate(entries), key=lambda pair: ranks[pair[0]]):
        found.setdefault(square_of(trial), number)
    return found


def _localized_in(
    baseline: Baseline | None, results: Results
) -> dict[tuple[str, str], tables.Ratio]:
    """By section and mode.

    Only this sweep's trials say which steps are stand-ins. Where a step of the baseline has none,
    its cells could belong to either section, so neither gets a figure.
    """
    is_stand_in = {trial.step: trial.stand_in for trial in results.trials}
    ratios: dict[tuple[str, str], tables.Ratio] = {}
    unsure = set()
    for key, cell in baseline.cells.items() if baseline else ():
        of_stand_ins = "stand_in" if key.persistence == "persistent" else "stand_in_transient"
        section = of_stand_ins if is_stand_in.get(key.step) else key.persistence
        if key.operator.startswith("code."):
            section = "code"
        elif key.step not in is_stand_in:
            unsure |= {(section, key.mode), (of_stand_ins, key.mode)}
        part, whole = ratios.get((section, key.mode), (0, 0))
        total = tables.Ratio(part + cell.total.localized, whole + cell.total.scored)
        ratios[section, key.mode] = total
    return {place: ratio for place, ratio in ratios.items() if place not in unsure}
