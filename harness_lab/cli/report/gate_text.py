"""The gate's verdict as plain text."""

from collections.abc import Hashable, Iterator, Sequence

from harness_lab.analysis.advise.harm import severity
from harness_lab.cli.report import tables
from harness_lab.cli.report.commands import inject_command
from harness_lab.cli.report.screen import Listing, Part, Whole, notes, screen
from harness_lab.sweep.engine.results import Results
from harness_lab.sweep.gate.baseline import Baseline, CellKey
from harness_lab.sweep.gate.verdict import CASES, UPDATE, GateVerdict
from harness_lab.sweep.gate.worse_trials import worse_trials

_MOST_LISTED = 2
_MOST_WORSE = 5


def gate_report(
    comparison: GateVerdict,
    results: Results,
    baseline: Baseline,
    *,
    verbose: bool = True,
    read: Sequence[str] = (),
    end: Sequence[str] = (),
) -> list[str]:
    """The verdict, then the cells that changed. `read` says what was read from a log."""
    worse = _worse(comparison, results, baseline, verbose)
    parts: list[Part] = [verdict_of(comparison), *read, "", worse]
    for label, noun, lines in (
        ("dip", "dip", comparison.dips),
        ("better", "better cell", comparison.improvements),
        ("new", "new cell", comparison.new_cells),
    ):
        items = [[f"{label:7} {line}"] for line in _once(lines, verbose).values()]
        parts.append(Listing(noun, items, _MOST_LISTED))
    remarks = [*gate_notes(comparison), *tables.caveats(results, brief=not verbose)]
    return screen([*parts, "", notes(remarks), *end], verbose=verbose)


def _worse(comparison: GateVerdict, results: Results, baseline: Baseline, verbose: bool) -> Listing:
    """False alarms and lost cases first, then the cells by harm, then those that are gone."""
    worse = worse_trials(baseline, results, comparison)

    def rank(key: CellKey | str) -> tuple[int, ...]:
        if isinstance(key, str):
            return (0,)
        return (1, severity(worse[key].trial.outcome), -worse[key].added) if key in worse else (2,)

    items, lines = [], _once(comparison.regressions, verbose)
    for key in sorted(lines, key=rank):
        items.append([f"WORSE   {lines[key]}"])
        if isinstance(key, CellKey) and key in worse:
            items[-1].append(Whole(f"          {inject_command(worse[key].trial, results.source)}"))
    return Listing("regression", items, _MOST_WORSE)


def _once(lines: dict[CellKey | str, str], verbose: bool) -> dict[CellKey | str, str]:
    """A cell that changed alike in several modes has one line, unless `verbose`."""

    def change(key: CellKey | str) -> Hashable:
        if verbose or isinstance(key, str):
            return key
        return key._replace(mode=""), lines[key].removeprefix(str(key))

    merged = {}
    for key, *others in tables.group(lines, change).values():
        modes = ", ".join(other.mode for other in others if isinstance(other, CellKey))
        merged[key] = lines[key] + (modes and f"; also in {modes}")
    return merged


def gate_notes(comparison: GateVerdict) -> Iterator[str]:
    """What to do about the changes that are no worse cell."""
    if CASES in comparison.regressions:
        yield f"If you meant to change the cases, run again with {UPDATE}."
    if comparison.answers:
        yield (
            f"Without any fault, {comparison.answers}. This gate judges the checks, not the "
            "answers; `harness-lab compare GOOD NEW` shows what changed."
        )


def verdict_of(comparison: GateVerdict) -> str:
    method = " (noisy harness: exact test over cases)" if comparison.noisy else ""
    if comparison.regressions:
        return f"FAILED: {len(comparison.regressions)} worse than the baseline{method}"
    if comparison.doubts:
        return f"INCONCLUSIVE: {'; '.join(comparison.doubts)}"
    return f"OK: no cell is worse than the baseline{method}"
