"""The gate's verdict as plain text."""

from collections.abc import Iterator

from harness_lab.engine.results import Results
from harness_lab.gate.baseline import CellKey
from harness_lab.gate.verdict import Comparison
from harness_lab.report import tables
from harness_lab.report.commands import inject_command


def gate_report(comparison: Comparison, results: Results) -> Iterator[str]:
    yield from (f"new     {line}" for line in comparison.new_cells.values())
    yield from (f"better  {line}" for line in comparison.improvements.values())
    yield from (f"dip     {line}" for line in comparison.dips.values())
    commands = reproducing_commands(results) if comparison.regressions else {}
    for key, line in comparison.regressions.items():
        yield f"WORSE   {line}"
        if key in commands:
            yield f"          {commands[key]}"
    yield from (f"Note: {note}" for note in tables.caveats(results))
    yield verdict_of(comparison)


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
        for persistence in tables.persistences_in(results)
        for trials in tables.scored_by_mode(results, persistence).values()
        for miss in tables.misses(trials)
    }
