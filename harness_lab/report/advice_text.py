"""What `advise` prints."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pprint import pformat

from harness_lab.advise.advice import Advice, Gap, own, stand_ins
from harness_lab.advise.trial_set import Aim
from harness_lab.report.terminal import table

_MOST_CODE_SHOWN = 400
_MOST_GAPS_SHOWN = 15
_MOST_OPERATORS_SHOWN = 6
_REMEDIES = {
    "canary": "only a canary: an input that it must reject",
    "reference": "only a reference, or a check that knows the domain",
    "timeout": "only a timeout",
}


def advice_report(advice: Advice) -> Iterator[str]:
    yield from _observation_points(advice)
    yield from _idle(advice)
    yield from _gaps(advice.gaps)
    if advice.taken:
        yield from _code_to_paste(code_of(advice))
    yield from _proofs(advice)
    yield from (f"Note: {note}" for note in advice.notes)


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
    for candidate in advice.taken:
        entry = pformat(candidate.written, width=90, sort_dicts=False, compact=True)
        lines += [f"    hl.checks.learned({candidate.step!r},"]
        lines += [f"        {line}" for line in f"{entry}),".split("\n")]
    return [*lines, "]", "# Pass it as checks=checks to hl.Bench, hl.log_bench or hl.run."]


def _proofs(advice: Advice) -> Iterator[str]:
    cases = len(advice.proof_cases)
    stages = [advice.scored, advice.before, *(proof.after for proof in advice.proofs)]
    stages = [among(stage) for stage in stages for among in (own, stand_ins)]
    # Where every case scores the same, the figures for one are easier to read.
    finals = (final["localized"] for final in (advice.after, advice.after_stand_in))
    each = all(_is_even(stage, cases) for stage in stages) and not any(n % cases for n in finals)
    scale = cases if each else 1

    def share(aims: Collection[Aim], among: Callable[..., Collection[Aim]] = own) -> str:
        return f"{len(among(aims)) // scale}/{len(among(advice.scored)) // scale}"

    yield f"== Advice for {advice.mode} mode, by gain =="
    yield (
        f"Learned from {advice.learned_from} runs. Trials localized in "
        f"{'each' if each else 'all'} of {cases} other cases:"
    )
    for number, proof in enumerate(advice.proofs, 1):
        candidate = proof.candidate
        yield (
            f"{number:3}. add this to {candidate.step}: "
            f"{share(proof.before)} to {share(proof.after)}, "
            f"{advice.false_alarms_before} false alarms"
        )
        if stand_ins(proof.after - proof.before):
            before, after = share(proof.before, stand_ins), share(proof.after, stand_ins)
            yield f"       in stand-in steps: {before} to {after}"
        for rule in candidate.entry.rules:
            about = f" for calls of {rule.tool}" if rule.tool else ""
            yield f"       {candidate.kind}{about}: {rule.summary()}"
        yield f"       closes: {_some_of(proof.closes)}"
    if not advice.proofs:
        yield "  No learned rule closes a miss." if advice.gaps else "  Nothing is missed."
    for candidate in advice.canaries:
        yield f"  And for hardened mode: canaries on {candidate.step}, from its recorded rejections"
    for candidate in advice.rejected:
        yield f"  Not advised, for a false alarm: a {candidate.kind} on {candidate.step}"
    final = advice.after
    yield (
        f"All together, swept again: {share(advice.before)} to "
        f"{final['localized'] // scale}/{final['scored'] // scale}, "
        f"{final['false_alarms']} false alarms"
    )
    if (final := advice.after_stand_in)["scored"]:
        yield (
            "In stand-in steps, which hold none of your code: "
            f"{share(advice.before, stand_ins)} to "
            f"{final['localized'] // scale}/{final['scored'] // scale}"
        )


def _is_even(aims: Collection[Aim], cases: int) -> bool:
    counts = Counter(aim.case for aim in aims)
    return len({counts[case] for case in range(cases)}) == 1


def _some_of(names: list[str]) -> str:
    rest = len(names) - _MOST_OPERATORS_SHOWN
    return ", ".join(names[:_MOST_OPERATORS_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def _gaps(gaps: list[Gap]) -> Iterator[str]:
    if not gaps:
        return
    yield "== Misses that no learned rule closes =="
    yield from table(
        ["step", "operator", "missed", "closed when hardened", "what can help"],
        (
            [gap.step, gap.operator, gap.missed, gap.localized_when_hardened, _REMEDIES[gap.remedy]]
            for gap in gaps[:_MOST_GAPS_SHOWN]
        ),
    )
    if len(gaps) > _MOST_GAPS_SHOWN:
        yield f"  and {len(gaps) - _MOST_GAPS_SHOWN} more, listed in the --json file"
    yield ""


def _idle(advice: Advice) -> Iterator[str]:
    if advice.untried_classes:
        untried = ", ".join(advice.untried_classes)
        yield f"No check is called idle, since some steps met no fault of class {untried}."
        yield "  --faults all tries every class."
        yield ""
    if not advice.idle:
        return
    yield "== Checks that add nothing against these faults =="
    for check in advice.idle:
        why = (
            f"all {check.fired} that it catches are caught anyway" if check.fired else "never fired"
        )
        yield f"  {check.step}: {check.channel} {check.rule}: {why}"
    yield "  They may still catch faults that no operator makes, or stop a run sooner."
    yield ""


def _observation_points(advice: Advice) -> Iterator[str]:
    yield f"== Single observation points, of {advice.observed_trials} trials in one case =="
    rows = (
        [point, *now.values(), *advice.observation_points_after[point].values()]
        for point, now in advice.observation_points.items()
    )
    yield from table(
        ["point", "detected", "localized", "detected with advice", "localized with advice"], rows
    )
    yield ""
