"""What `advise` prints."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pprint import pformat

from harness_lab.analysis.advise.advice import Advice, Audit, Proof, StepAdvice
from harness_lab.analysis.advise.candidates import rulebook_of
from harness_lab.cli.report.screen import Listing, Part, Row, names_line, notes
from harness_lab.cli.report.step_titles import step_title
from harness_lab.cli.report.sweep_text import faults_of, misses_in_words
from harness_lab.cli.report.terminal import table
from harness_lab.core.values.describe import counted

_MOST_CODE_SHOWN = 400
_MOST_STEPS_SHOWN = 4
_MOST_RULES_SHOWN = 2
_MOST_OPERATORS_SHOWN = 3
_MOST_IDLE_SHOWN = 2
# With fewer, rules about wording are not learned, so more cases may close a gap.
_TASKS_FOR_MOST_RULES = 8
_REMEDIES = {
    "canary": "Only a canary can: an input that it must reject.",
    "reference": "Only a reference can: code of yours that knows the right value.",
    "timeout": "Only a timeout can.",
}


def advice_parts(
    advice: Advice, read: Sequence[str], agents: Mapping[str, str], verbose: bool
) -> Iterator[Part]:
    """`verbose` adds each check's entry, the code to paste, and the audit of the bench's checks."""
    yield from [*_together(advice), *read, ""]
    if verbose:
        yield from _observation_points(advice.audit) if advice.audit else ()
        yield from _code_to_paste(code_of(advice)) if advice.taken else ()
    items = [list(_step_lines(step, advice, agents, verbose)) for step in advice.steps]
    heading = [f"== Advice for {advice.mode} mode, the worst step first =="]
    yield Listing("step", items, _MOST_STEPS_SHOWN, heading, vital=True)
    yield "" if advice.steps else "Nothing is missed."
    canaries = [candidate.step for candidate in advice.canaries]
    yield names_line("For hardened mode, canaries from recorded rejections", canaries)
    rejected = dict.fromkeys(f"a {each.kind} on {each.step}" for each in advice.rejected)
    yield names_line("Not advised, for a false alarm", list(rejected), rows=1)
    yield from _idle(advice.audit) if advice.audit else ()
    yield ""
    yield notes([*_caveats(advice), *advice.notes])


def _together(advice: Advice) -> Iterator[str]:
    checks = counted(len(advice.proofs), "more check")
    for stand_in, section in ((False, "persistent"), (True, "stand_in")):
        before = advice.counts(advice.before, stand_in=stand_in)
        after = advice.counts(advice.after, stand_in=stand_in)
        named = (
            f"{after['localized']} of {after['scored']} {faults_of(section, advice.is_recorded)}"
        )
        if before["scored"] and not advice.proofs:
            yield f"The layer is named for {named}, and no check was found that adds to that."
        elif before["scored"]:
            yield f"With {checks}, the layer is named for {named}. It was {before['localized']}."
            checks = "them"
    others = counted(len(advice.proof_cases), "other case") if advice.proof_cases else "the same"
    passing = " Every clean run passes them." if advice.proofs else ""
    runs = counted(advice.learned_from, "run")
    yield f"Checks were learned from {runs}, and tried on {others}.{passing}"


def _caveats(advice: Advice) -> Iterator[str]:
    if advice.false_alarms:
        cases = counted(advice.false_alarms, "case")
        yield f"Left out: {cases} with a false alarm or leaking state, also without the advice."
    if late := advice.closed_in_hindsight:
        yield f"New cases may gain less: {late} of these were closed by checks picked in hindsight."
    if thin := sum(not proof.candidate.is_in_budget for proof in advice.proofs):
        yield f"Few cases back {thin} of the checks, marked *. They may raise false alarms."


def _step_lines(
    step: StepAdvice, advice: Advice, agents: Mapping[str, str], verbose: bool
) -> Iterator[str]:
    yield f"{step_title(step.step, step.layer, agents)}: {misses_in_words(step.before)}"
    # One more check takes no more room than the line that would count it.
    is_short = verbose or len(step.proofs) <= _MOST_RULES_SHOWN + 1
    shown = step.proofs if is_short else step.proofs[:_MOST_RULES_SHOWN]
    for proof in shown:
        yield Row(f"  Closes {len(proof.closed)}: {_check_in_words(proof, step)}")
        if verbose:
            yield f"    {json.dumps({proof.candidate.step: proof.candidate.written})}"
            yield f"    Operators: {', '.join(proof.closes)}"
    if more := step.proofs[len(shown) :]:
        closed = sum(len(proof.closed) for proof in more)
        yield f"  Close {closed}: {counted(len(more), 'more check')}, which --verbose shows"
    if step.proofs and advice.proof_cases and not step.is_held_back:
        yield "  No other case calls it, so that is in the cases that were learned from."
    yield from _left_open(step, verbose)


def _check_in_words(proof: Proof, step: StepAdvice) -> str:
    candidate, rule = proof.candidate, proof.candidate.rule
    where = "" if candidate.step == step.step else f"on {candidate.step}, "
    about = f"in calls of {rule.tool}, " if rule.tool else ""
    return f"{'' if candidate.is_in_budget else '* '}{where}{about}{rule.summary()}"


def _left_open(step: StepAdvice, verbose: bool) -> Iterator[str]:
    if hardened := sum(gap.localized_when_hardened for gap in step.gaps):
        yield f"  Closes {hardened}: hardened mode"
    for remedy, sentence in _REMEDIES.items():
        gaps = [g for g in step.gaps if g.remedy == remedy and g.missed > g.localized_when_hardened]
        if not gaps:
            continue
        names = [gap.operator for gap in gaps]
        if not verbose and len(names) > _MOST_OPERATORS_SHOWN:
            names[_MOST_OPERATORS_SHOWN:] = ["..."]
        if remedy == "reference" and step.tasks < _TASKS_FOR_MOST_RULES:
            sentence = (
                f"It was learned from {counted(step.tasks, 'case')}: add more, or a reference."
            )
        left = sum(gap.missed - gap.localized_when_hardened for gap in gaps)
        yield f"  No check closed {left} ({', '.join(names)}). {sentence}"


def _code_to_paste(code: list[str]) -> Iterator[str]:
    yield "== Code to paste =="
    if len(code) <= _MOST_CODE_SHOWN:
        yield from code
    else:
        yield f"  {len(code)} lines are too many to paste. -o FILE writes them as a checks file,"
        yield "  and the --json file has the code."
    yield ""


def code_of(advice: Advice) -> list[str]:
    """Every value is written by `repr`, so no text from a run can become code."""
    lines = ["import harness_lab as hl", "", "checks = ["]
    for step, rules in rulebook_of(advice.taken).items():
        entry = pformat(rules.to_dict(), width=90, sort_dicts=False, compact=True)
        lines += [f"    hl.checks.learned({step!r},"]
        lines += [f"        {line}" for line in f"{entry}),".split("\n")]
    return [*lines, "]", "# Pass it as checks=checks to hl.Bench, hl.log_bench or hl.run."]


def _idle(audit: Audit) -> Iterator[Part]:
    if audit.untried_classes:
        untried = ", ".join(audit.untried_classes)
        yield ""
        yield (
            f"No check is called idle, since some steps met no fault of class {untried}. "
            "--faults all tries every class."
        )
    items = []
    for check in audit.idle:
        why = (
            f"all {check.fired} that it catches are caught anyway" if check.fired else "never fired"
        )
        items.append([f"  {check.step}: {check.channel} {check.rule}: {why}"])
    heading = [
        "",
        "== Checks that add nothing against these faults ==",
        "  They may still catch faults that no operator makes, or stop a run sooner.",
    ]
    yield Listing("idle check", items, _MOST_IDLE_SHOWN, heading)


def _observation_points(audit: Audit) -> Iterator[str]:
    yield f"== Single observation points, of {audit.observed_trials} trials in one case =="
    rows = (
        [point, *now.values(), *audit.observation_points_after[point].values()]
        for point, now in audit.observation_points.items()
    )
    yield from table(
        ["point", "detected", "localized", "detected with advice", "localized with advice"], rows
    )
    yield ""
