"""Every table and miss of a sweep, as `assemble` and `--verbose` print them."""

from collections.abc import Iterator
from itertools import starmap
from operator import attrgetter

from harness_lab.cli.report import tables
from harness_lab.cli.report.commands import inject_command
from harness_lab.cli.report.terminal import table
from harness_lab.sweep.engine.results import Results, Trial

_MOST_FALSE_ALARMS_SHOWN = 10
_MOST_MUTANTS_SHOWN = 5


def sweep_report(results: Results, *, tables_for_seed: int | None = None) -> Iterator[str]:
    """The details of each mode first, so that the summary is what stays on the screen."""
    scored = {name: tables.scored_by_mode(results, name) for name in results.sections}
    for section, by_mode in scored.items():
        for mode, shown in by_mode.items():
            if tables_for_seed is not None:
                shown = [trial for trial in shown if trial.seed == tables_for_seed]
            if shown:
                of_seed = "" if tables_for_seed is None else f", seed {tables_for_seed}"
                yield f"== {mode} ({tables.title_of(section)}{of_seed}) =="
                yield from _mode_details(shown, results)
    for section, by_mode in scored.items():
        yield from _summary(results, section, by_mode)
    yield from _false_alarms(results)
    yield from (f"Note: {note}" for note in tables.caveats(results))


def _mode_details(trials: list[Trial], results: Results) -> Iterator[str]:
    classes = tables.by_class(trials)
    cells = tables.group(trials, attrgetter("layer", "fault"))
    rows: list[list[object]] = [
        [layer, *(_cell(cells.get((layer, fault), [])) for fault in classes)]
        for layer in dict.fromkeys(layer for layer, _ in cells)
    ]
    rows.append(["all: localized", *map(tables.localized, classes.values())])
    rows.append(["all: detected", *map(tables.detected, classes.values())])
    yield from table(["localized", *classes], rows)
    yield ""
    matrix = tables.blame_matrix(trials)
    others = sorted({name for row in matrix.values() for name in row} - set(matrix))
    blamed = [*matrix, *others]
    yield from table(
        ["culprit \\ blamed", *blamed],
        ([culprit, *(row[name] or "." for name in blamed)] for culprit, row in matrix.items()),
    )
    yield ""
    if found_by := tables.channels(trials, ["localized"]):
        yield f"  Localized by: {tables.listed(found_by)}"
    misses = tables.misses(trials)
    shown = misses[:_MOST_MUTANTS_SHOWN] if trials[0].mutant else misses
    for example, missed in shown:
        outcome = _outcome(example.outcome, example.blamed)
        yield f"  {outcome}: {example.step} {example.operator}, missed {missed}"
        yield from (f"    {line}" for line in (example.diff or "").splitlines())
        yield f"    {inject_command(example, results.source)}"
    if len(misses) > len(shown):
        yield f"  and {len(misses) - len(shown)} more misses, each with its diff in the --json file"
    yield ""


def _cell(trials: list[Trial]) -> str:
    if not trials:
        return "-"
    outcomes = set(starmap(_outcome, set(map(attrgetter("outcome", "blamed"), trials))))
    only = outcomes.pop() if len(outcomes) == 1 else "localized"
    return str(tables.localized(trials)) + ("" if only == "localized" else f" {only}")


def _outcome(outcome: str, blamed: str | None) -> str:
    return f"blamed {blamed}" if outcome == "misblamed" else outcome


def _summary(results: Results, section: str, by_mode: dict[str, list[Trial]]) -> Iterator[str]:
    summary = results.summary_of(section)
    is_floor = tables.wording_varies(results)
    rows = [[mode, *tables.headline(counts, is_floor)] for mode, counts in summary.items()]
    yield f"== Summary ({tables.title_of(section)}, all seeds) =="
    yield from table(
        ["mode", "detected", "localized", "misblamed", "silently wrong", "hung", "false alarms"],
        rows,
    )
    if section == "code":
        rates = (f"{mode} {tables.without_crash(counts)}" for mode, counts in summary.items())
        yield f"  Localized among those that crash nothing: {', '.join(rates)}"
    if spreads := [[mode, *_spread(trials)] for mode, trials in by_mode.items() if trials]:
        yield ""
        yield from table(["localized", "over seeds", "95% over cases", "always guessing"], spreads)
    yield ""


def _spread(trials: list[Trial]) -> list[str]:
    worst, best = tables.seed_range(trials)
    interval = tables.case_interval(trials)
    layer, guess = tables.best_guess(trials)
    return [
        f"{worst} to {best}",
        "too few cases" if interval is None else f"{interval[0]:.1%} to {interval[1]:.1%}",
        f"{guess} ({layer})",
    ]


def _false_alarms(results: Results) -> Iterator[str]:
    alarms = [(case, alarm) for case in results.cases for alarm in case.false_alarms]
    if alarms:
        yield "False alarms; each leaves its case out of that mode's rates:"
    for case, alarm in alarms[:_MOST_FALSE_ALARMS_SHOWN]:
        where = f"{alarm.mode}, seed {case.seed}, case {case.case}"
        yield f"  {where}: {alarm.step or 'the harness'}: {alarm.message}"
    if len(alarms) > _MOST_FALSE_ALARMS_SHOWN:
        yield f"  and {len(alarms) - _MOST_FALSE_ALARMS_SHOWN} more, listed in the --json file"
