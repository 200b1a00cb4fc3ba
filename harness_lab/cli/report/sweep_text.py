"""A sweep on one screen: how many faults were noticed and named, the worst steps, what to do."""

from collections.abc import Iterator, Mapping, Sequence

from harness_lab.analysis.advise.harm import Harm, in_turns, severity
from harness_lab.cli.report import tables
from harness_lab.cli.report.commands import command_on, inject_command
from harness_lab.cli.report.gaps import Ranking, Total, rankings
from harness_lab.cli.report.remedies import way_to_finish
from harness_lab.cli.report.screen import Listing, Part, Whole, next_step, notes, screen
from harness_lab.cli.report.step_titles import step_title
from harness_lab.cli.report.sweep_tables import sweep_report
from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import counted, shorten
from harness_lab.sweep.engine.results import Results, Trial
from harness_lab.sweep.faults.catalogue import operator_named
from harness_lab.sweep.faults.model import CODE

_MOST_STEPS = 3
_MOST_FALSE_ALARMS = 3
_MOST_DIFF_LINES = 4
# What the faults of each section are, in the order of their weight.
_FAULTS = {
    "persistent": "faults",
    "code": "bugs planted in your source",
    "transient": "faults in a single call",
    "stand_in": "faults in values seen outside your code",
    "stand_in_transient": "faults in a single value seen outside your code",
}
_SENT = {
    "stand_in": "faults in what was sent to the model",
    "stand_in_transient": "faults in a single request to the model",
}
_BESIDE = {"stand_in": "persistent", "stand_in_transient": "transient"}
_ENDINGS = {
    "silent_wrong": "gave a wrong answer with no alarm",
    "reached_model": "reached the model with no alarm",
    "not_measurable": "went unnoticed, with unknown harm",
    "unnoticed": "went unnoticed",
    "misblamed": "had the wrong layer blamed",
    "hung": "hung",
    "unattributed": "raised an alarm that named no layer",
}


def sweep_screen(results: Results, read: Sequence[str] = (), *, verbose: bool = False) -> list[str]:
    """`read` says what was read from a log. `verbose` has every mode, table, step and miss."""
    ranked = sorted(rankings(results), key=lambda ranking: list(_FAULTS).index(ranking.section))
    if verbose:
        worst = [_worst_steps(results, [ranking]) for ranking in ranked]
        return screen([*read, *sweep_report(results), _false_alarms(results), *worst], verbose=True)
    shown = _on_first_screen(results, ranked)
    parts: list[Part] = [*_verdict(results, shown), *read, _false_alarms(results)]
    # The steps of a recording are one list, whether a function or a request was broken.
    lists = tables.group(shown, lambda ranking: _BESIDE.get(ranking.section, ranking.section))
    parts += [_worst_steps(results, each) for each in lists.values()]
    parts += ["", *_left_to_verbose(results, ranked, shown)]
    parts += [notes(tables.caveats(results, brief=True)), *_next(results, ranked)]
    return screen(parts)


def faults_of(section: str, is_recorded: bool) -> str:
    """What the faults of a section are, in words."""
    return (_FAULTS | _SENT if is_recorded else _FAULTS)[section]


def _is_recorded(results: Results) -> bool:
    return bool(results.options.get("recorded"))


def _on_first_screen(results: Results, ranked: list[Ranking]) -> list[Ranking]:
    """A bench's stand-in steps are shown only where it has no others."""
    own = [ranking for ranking in ranked if ranking.section not in _BESIDE]
    return own if own and not _is_recorded(results) else ranked


def _verdict(results: Results, shown: list[Ranking]) -> Iterator[str]:
    if alarmed := sum(bool(case.false_alarms) for case in results.cases):
        yield f"{alarmed} of {len(results.cases)} cases raise an alarm with no fault injected."
    if not shown:
        yield "No fault could be scored."
        return
    yield from _counts(results, shown[0])
    basis = f"That is in {shown[0].mode} mode, on {counted(len(results.cases), 'case')}"
    basis += ", for a sample of the faults" if "left_out" in results.extras else ""
    yield f"{basis}." if alarmed else f"{basis}. No clean run raised an alarm."
    for ranking in shown[1:]:
        yield from ["", " ".join(_counts(results, ranking))]


def _counts(results: Results, ranking: Ranking) -> Iterator[str]:
    """Sections never share a count."""
    harm = ranking.harm
    faults = faults_of(ranking.section, _is_recorded(results))
    yield (
        f"Your harness noticed {harm.noticed} of {harm.scored} {faults}, "
        f"and named the broken layer for {harm.localized}."
    )
    if ranking.section == CODE:
        calm = tables.without_crash(results.summary_of(CODE)[ranking.mode])
        yield (
            f"It named the layer for {calm.part} of the {calm.whole} that cause no crash. "
            "That is the best guide to real bugs."
        )
    yield _harm_done(harm, tables.wording_varies(results))


def _harm_done(harm: Harm, is_floor: bool) -> str:
    wrong = _ENDINGS["silent_wrong"]
    is_floor = is_floor or bool(harm.not_measurable)
    if harm.silent_wrong:
        sentences = [f"{'At least ' if is_floor else ''}{harm.silent_wrong} {wrong}."]
    elif harm.reached_model:
        sentences = []
    elif harm.not_measurable:
        sentences = [f"How many {wrong} is not measurable."]
    else:
        sentences = [
            f"None {'was seen to give' if is_floor else 'gave'} a wrong answer with no alarm."
        ]
    for outcome in ("reached_model", "hung"):
        if count := harm.outcomes.get(outcome):
            sentences.append(f"{count} {_ENDINGS[outcome]}.")
    return " ".join(sentences)


def misses_in_words(harm: Harm) -> str:
    """Such as "of 12 faults, 2 gave a wrong answer with no alarm, 4 went unnoticed"."""
    missed = (f"{n} {_ENDINGS[name]}" for name, n in harm.outcomes.items() if name in _ENDINGS)
    return ", ".join([f"of {counted(harm.scored, 'fault')}", *missed])


def _left_to_verbose(results: Results, ranked: list[Ranking], shown: list[Ranking]) -> list[str]:
    hidden = [ranking for ranking in ranked if ranking not in shown]
    lines = [
        f"Not counted above: {each.harm.scored} {_FAULTS[each.section]}. "
        f"{each.harm.noticed} {'was' if each.harm.noticed == 1 else 'were'} noticed. "
        + _harm_done(each.harm, tables.wording_varies(results))
        for each in hidden
    ]
    others = [mode for mode in results.modes if shown and mode != shown[0].mode]
    more = ["those faults"] * bool(hidden)
    more += [f"the other modes ({', '.join(others)})"] * bool(others)
    return [*lines, f"--verbose shows {' and '.join(more)}."] if more else []


def _false_alarms(results: Results) -> Listing:
    alarms = [(case, alarm) for case in results.cases for alarm in case.false_alarms]
    causes = tables.group(alarms, lambda each: (each[1].step, each[1].channel))
    items = []
    for (step, _), seen in sorted(causes.items(), key=lambda cause: -len(cause[1])):
        cases = counted(len({(case.seed, case.case) for case, _ in seen}), "case")
        case, alarm = seen[0]
        where = f"{step or 'the harness'}, in {cases}, such as case {case.case}"
        items.append([shorten(f"  {where}: {alarm.message}", 190)])
        if remedy := way_to_finish(alarm, _is_recorded(results)):
            items[-1].append(f"    {remedy}")
    heading = ["", "False alarms; each leaves its case out of that mode's rates:"]
    return Listing("cause", items, _MOST_FALSE_ALARMS, heading, vital=True)


def _worst_steps(results: Results, ranked: list[Ranking]) -> Listing:
    section, mode = ranked[0].section, ranked[0].mode
    about = "" if section == "persistent" else f" for {faults_of(section, _is_recorded(results))}"
    agents = results.extras.get("agents", {})
    items = [list(_step_lines(step, agents)) for step in _steps_with_gaps(ranked)]
    return Listing("step", items, _MOST_STEPS, ["", f"Worst steps{about} ({mode} mode):"])


def _steps_with_gaps(ranked: list[Ranking]) -> list[Total]:
    return in_turns([step for step in ranking.steps if step.gaps] for ranking in ranked)


def _step_lines(step: Total, agents: Mapping[str, str]) -> Iterator[str]:
    gap = step.gaps[0]
    yield f"  {step_title(step.name, step.layer, agents)}: {misses_in_words(step.harm)}"
    if gap.example.mutant is None:
        yield f"    Worst: {_fault_in_words(gap.example)}."
    else:
        diff = (gap.example.diff or "").splitlines()[:_MOST_DIFF_LINES]
        yield from (shorten(f"    {line}", 100) for line in (gap.example.mutant, *diff))
    if gap.remedy:
        yield f"    {gap.remedy}"


def _fault_in_words(trial: Trial) -> str:
    try:
        summary = operator_named(trial.operator).summary
    except UsageError:
        # Stored results may name an operator of the user's, which is not loaded.
        summary = ""
    return f"{trial.operator} ({summary[:1].lower()}{summary[1:]})" if summary else trial.operator


def _next(results: Results, ranked: list[Ranking]) -> list[str]:
    source = results.source
    if alarmed := next((case for case in results.cases if case.false_alarms), None):
        flags = "--mode", alarmed.false_alarms[0].mode, "--seed", alarmed.seed
        return next_step("see why a clean run fails", command_on(source, "diagnose", *flags))
    if not ranked:
        return next_step("see which steps the cases reach", command_on(source, "steps"))
    with_gaps = _on_first_screen(results, [ranking for ranking in ranked if ranking.gaps])
    if not with_gaps and _is_recorded(results):
        check = command_on(source, "check", "--baseline", "baseline.json", "--update")
        return next_step("hold this score in CI", check)
    if not with_gaps:
        hunt = command_on(source, "hunt", "--mode", ranked[0].mode)
        return next_step("search other cases, fields and sizes of damage for a miss", hunt)
    worst = (ranking.steps[0].gaps[0] for ranking in with_gaps)
    gap = min(worst, key=lambda gap: (gap.example.stand_in, severity(gap.harm.worst)))
    inject = inject_command(gap.example, source)
    if (advise := advise_command(results, gap.example.mode)) is None:
        return next_step("see what the worst miss does", inject)
    seeing = ["", "To see what the worst miss does:", Whole(f"  {inject}")]
    return [*seeing, *next_step("look for checks that close these gaps, and try them", advise)[1:]]


def advise_command(results: Results, mode: str) -> str | None:
    """For the faults that were swept. None where `advise` could not run them again."""
    # Only `assemble` builds a checkout of another size, and only a sweep ends a trial by force.
    if "rows" in results.source or "timeout" in results.source:
        return None
    flags = [] if mode in ("bare", "contract") else ["--mode", mode]
    for option in ("layers", "faults"):
        if names := results.options.get(option):
            flags += [f"--{option}", ",".join(names)]
    return command_on(results.source, "advise", *flags, "-o", "advice.json")
