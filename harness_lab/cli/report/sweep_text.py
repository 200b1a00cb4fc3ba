"""A sweep on one screen: the verdict, the rates, the worst steps, and what to run next."""

from collections.abc import Iterator, Sequence

from harness_lab.cli.report import tables
from harness_lab.cli.report.commands import command_on, inject_command
from harness_lab.cli.report.gaps import Ranking, Total, rankings, severity
from harness_lab.cli.report.screen import Listing, Part, Whole, next_step, notes, screen
from harness_lab.cli.report.sweep_tables import sweep_report
from harness_lab.cli.report.terminal import table
from harness_lab.core.values.describe import counted, shorten
from harness_lab.sweep.engine.results import Results
from harness_lab.sweep.faults.model import CODE

_MOST_STEPS = 3
_MOST_FALSE_ALARMS = 3
_MOST_DIFF_LINES = 4
_COLUMNS = ("detected", "localized", "misblamed", "silently wrong", "hung", "false alarms")
_SECTIONS = {
    "transient": "Faults in one call",
    "stand_in": "Stand-in steps",
    "stand_in_transient": "Stand-in steps, one call",
    "code": "Code faults",
}
# The heading of each section's steps, and how many to show, in the order of their weight.
_WORST_STEPS = {
    "persistent": ("Worst steps", _MOST_STEPS),
    "code": ("Worst steps for code faults", 2),
    "transient": ("Worst steps for faults in one call", 1),
    "stand_in": ("Worst stand-in steps, which hold none of your code", 1),
    "stand_in_transient": ("Worst stand-in steps for faults in one call", 1),
}


def sweep_screen(results: Results, read: Sequence[str] = (), *, verbose: bool = False) -> list[str]:
    """`read` says what was read from a log. `verbose` has every table and miss, and every step."""
    ranked = rankings(results)
    by_weight = sorted(ranked, key=lambda ranking: list(_WORST_STEPS).index(ranking.section))
    worst = [_false_alarms(results), *(_worst_steps(each, each is ranked[0]) for each in by_weight)]
    if verbose:
        return screen([*read, *sweep_report(results), *worst], verbose=True)
    parts: list[Part] = [*_verdict(results, ranked), *read, "", *_rates(results), *worst, ""]
    return screen([*parts, notes(tables.caveats(results, brief=True)), *_next(results, ranked)])


def _verdict(results: Results, ranked: list[Ranking]) -> Iterator[str]:
    if alarmed := sum(bool(case.false_alarms) for case in results.cases):
        yield f"{alarmed} of {len(results.cases)} cases raise an alarm with no fault injected."
    if not ranked:
        yield "No fault could be scored."
        return
    section, mode, harm = ranked[0].section, ranked[0].mode, ranked[0].harm
    silent = f"{harm.silent} silently wrong"
    if harm.not_measurable and not harm.silent_wrong:
        silent = "silently wrong is not measurable"
    elif tables.wording_varies(results):
        silent = f"at least {harm.silent_wrong} silently wrong"
    faults = tables.title_of(section).removeprefix("persistent ")
    rate = f"{harm.localized} of {harm.scored} {faults}"
    yield f"In {mode} mode, the right layer was named for {rate}; {silent}."
    if code := next((each for each in ranked if each.section == CODE), None):
        calm = tables.without_crash(results.summary_of(CODE)[code.mode])
        yield (
            f"Of the code faults that crash nothing, {calm.part} of {calm.whole} were localized. "
            "That is the better guide to real bugs."
        )
    trials = tables.scored_by_mode(results, section)[mode]
    basis = [f"From {counted(len(results.cases), 'case')}"]
    basis += ["a sample of the trials"] * ("left_out" in results.extras)
    basis += ["INCOMPLETE"] * (not results.complete)
    if interval := tables.case_interval(trials):
        basis += ["95% interval of the localized share: {:.0%} to {:.0%}".format(*interval)]
    yield "; ".join(basis) + "."


def _rates(results: Results) -> Iterator[str]:
    """Sections never share a rate. Modes with equal counts share a row."""
    rows: list[list[object]] = []
    for section in results.sections:
        summary = results.summary_of(section).items()
        is_floor = tables.wording_varies(results)
        cells_of = {mode: tuple(tables.headline(counts, is_floor)) for mode, counts in summary}
        if section in _SECTIONS:
            rows.append([_SECTIONS[section], *[""] * len(_COLUMNS)])
        alike = tables.group(cells_of, cells_of.__getitem__)
        rows += [[f"  {', '.join(modes)}", *cells] for cells, modes in alike.items()]
    header, _, *body = table(["Summary", *_COLUMNS], rows, indent="")
    yield from (Whole(line.rstrip()) for line in (header, *body))


def _false_alarms(results: Results) -> Listing:
    alarms = [(case, alarm) for case in results.cases for alarm in case.false_alarms]
    causes = tables.group(alarms, lambda each: (each[1].step, each[1].channel))
    items = []
    for (step, _), seen in sorted(causes.items(), key=lambda cause: -len(cause[1])):
        cases = counted(len({(case.seed, case.case) for case, _ in seen}), "case")
        case, alarm = seen[0]
        where = f"{step or 'the harness'}, in {cases}, such as case {case.case}"
        items.append([shorten(f"  {where}: {alarm.message}", 190)])
    heading = ["", "False alarms; each leaves its case out of that mode's rates:"]
    return Listing("cause", items, _MOST_FALSE_ALARMS, heading, vital=True)


def _worst_steps(ranking: Ranking, is_first: bool) -> Listing:
    title, most = _WORST_STEPS[ranking.section]
    items = [list(_step_lines(step)) for step in ranking.steps if step.gaps]
    heading = ["", f"{title} ({ranking.mode} mode):"]
    return Listing("step", items, _MOST_STEPS if is_first else most, heading)


def _step_lines(step: Total) -> Iterator[str]:
    gap = step.gaps[0]
    layer = "" if step.name.partition(":")[0] == step.layer else f" ({shorten(step.layer, 20)})"
    yield f"  {shorten(step.name, 60)}{layer}: {step.harm}"
    if gap.example.mutant is None:
        yield f"    Worst: {gap.example.operator}. {gap.remedy}"
    else:
        diff = (gap.example.diff or "").splitlines()[:_MOST_DIFF_LINES]
        yield from (shorten(f"    {line}", 100) for line in (gap.example.mutant, *diff))


def _next(results: Results, ranked: list[Ranking]) -> list[str]:
    source = results.source
    if alarmed := next((case for case in results.cases if case.false_alarms), None):
        flags = "--mode", alarmed.false_alarms[0].mode, "--seed", alarmed.seed
        return next_step("see why a clean run fails", command_on(source, "diagnose", *flags))
    if worst := [ranking.steps[0].gaps[0] for ranking in ranked if ranking.gaps]:
        gap = min(worst, key=lambda gap: (gap.example.stand_in, severity(gap.harm.worst)))
        return next_step("see what the worst miss does", inject_command(gap.example, source))
    if not ranked:
        return next_step("see which steps the cases reach", command_on(source, "steps"))
    hunt = command_on(source, "hunt", "--mode", ranked[0].mode)
    return next_step("search other cases, fields and sizes of damage for a miss", hunt)
