"""The gate's verdict as plain text."""

from collections.abc import Iterator

from harness_lab.engine.results import Results
from harness_lab.gate.baseline import CellKey
from harness_lab.gate.verdict import CASES, Comparison
from harness_lab.report import tables
from harness_lab.report.commands import inject_command

_MOST_LISTED = 3
_MOST_WORSE = 6


def gate_report(comparison: Comparison, results: Results, *, verbose: bool = True) -> Iterator[str]:
    """Unless `verbose`, it lists only the first few cells of each kind."""
    commands = reproducing_commands(results) if comparison.regressions else {}
    for label, lines, most in (
        ("new", comparison.new_cells, _MOST_LISTED),
        ("better", comparison.improvements, _MOST_LISTED),
        ("dip", comparison.dips, _MOST_LISTED),
        ("rescored", comparison.rescored, _MOST_LISTED),
        ("WORSE", comparison.regressions, _MOST_WORSE),
    ):
        shown = list(lines) if verbose else list(lines)[:most]
        for key in shown:
            yield f"{label:7} {lines[key]}"
            if key in comparison.regressions and key in commands:
                yield f"          {commands[key]}"
        if more := len(lines) - len(shown):
            yield f"{label:7} and {more} more; --verbose lists them"
    yield from (f"Note: {note}" for note in [*tables.caveats(results), *gate_notes(comparison)])
    yield verdict_of(comparison)


def gate_notes(comparison: Comparison) -> Iterator[str]:
    """What to do about the changes that are no worse cell."""
    update = "--update (in pytest, --update-baselines)"
    if CASES in comparison.regressions:
        yield f"If you meant to change the cases, run again with {update}."
    if comparison.rescored:
        yield (
            f"The baseline has an older scoring, so {len(comparison.rescored)} rescored cells are "
            f"not gated. Run again with {update}."
        )
    if comparison.answers:
        yield (
            f"Without any fault, {comparison.answers}. This gate judges the checks, not the "
            "answers; `harness-lab compare GOOD NEW` shows what changed."
        )


def verdict_of(comparison: Comparison) -> str:
    method = " (noisy harness: exact test over cases)" if comparison.noisy else ""
    if comparison.regressions:
        return f"FAILED: {len(comparison.regressions)} worse than the baseline{method}"
    if comparison.doubts:
        return f"INCONCLUSIVE: {'; '.join(comparison.doubts)}"
    return f"OK: no cell is worse than the baseline{method}"


def reproducing_commands(results: Results) -> dict[CellKey | str, str]:
    """For each cell that has a miss."""
    return {
        CellKey.of(miss.example): inject_command(miss.example, results.source)
        for section in results.sections
        for trials in tables.scored_by_mode(results, section).values()
        for miss in tables.misses(trials)
    }
