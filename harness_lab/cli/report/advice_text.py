"""What `advise` prints."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pprint import pformat

from harness_lab.analysis.advise.advice import Advice, Gap, own, stand_ins
from harness_lab.analysis.advise.trial_set import Aim
from harness_lab.cli.report.screen import Listing, Part, Row, names_line, notes
from harness_lab.cli.report.terminal import table
from harness_lab.core.values.describe import counted

_MOST_CODE_SHOWN = 400
_MOST_PROOFS_SHOWN = 5
_MOST_RULES_SHOWN = 2
_MOST_GAPS_SHOWN = 3
_MOST_IDLE_SHOWN = 2
_REMEDIES = {
    "canary": "a canary: an input that it must reject",
    "reference": "a reference, or a check that knows the domain",
    "timeout": "a timeout",
}


def advice_parts(advice: Advice, read: Sequence[str], verbose: bool) -> Iterator[Part]:
    """`verbose` adds the code to paste, and what a check at a single point would see."""
    shares = _Shares(advice)
    yield from [*_together(advice, shares), *read, ""]
    if verbose:
        yield from _observation_points(advice)
        yield from _code_to_paste(code_of(advice)) if advice.taken else ()
    yield from _proofs(advice, shares, verbose)
    yield from ["", _gaps(advice.gaps), "", *_idle(advice), "", notes(advice.notes)]


class _Shares:
    """Where every case scores the same, the figures for one are easier to read."""

    def __init__(self, advice: Advice) -> None:
        cases, self._scored = len(advice.proof_cases), advice.scored
        stages = [advice.scored, advice.before, *(proof.after for proof in advice.proofs)]
        even = all(_is_even(among(stage), cases) for stage in stages for among in (own, stand_ins))
        finals = (final["localized"] for final in (advice.after, advice.after_stand_in))
        self.per_case = even and not any(count % cases for count in finals)
        self._scale = cases if self.per_case else 1

    def of(self, aims: Collection[Aim], among: Callable[..., Collection[Aim]] = own) -> str:
        return self.swept({"localized": len(among(aims)), "scored": len(among(self._scored))})

    def swept(self, counts: dict[str, int]) -> str:
        return f"{counts['localized'] // self._scale}/{counts['scored'] // self._scale}"


def _together(advice: Advice, shares: _Shares) -> Iterator[str]:
    yield (
        f"Localized with {counted(len(advice.proofs), 'more check')}, swept again: "
        f"{shares.of(advice.before)} to {shares.swept(advice.after)}, "
        f"{advice.after['false_alarms']} false alarms"
    )
    if advice.after_stand_in["scored"]:
        yield (
            "In stand-in steps, which hold none of your code: "
            f"{shares.of(advice.before, stand_ins)} to {shares.swept(advice.after_stand_in)}"
        )
    cases = counted(len(advice.proof_cases), "other case")
    each = "each of " * (shares.per_case and len(advice.proof_cases) > 1)
    yield f"Learned from {advice.learned_from} runs. The counts are of trials in {each}{cases}."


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


def _proofs(advice: Advice, shares: _Shares, verbose: bool) -> Iterator[Part]:
    yield f"== Advice for {advice.mode} mode, by gain =="
    items = []
    for number, proof in enumerate(advice.proofs, 1):
        candidate = proof.candidate
        lines = [
            f"{number:3}. add this to {candidate.step}: "
            f"{shares.of(proof.before)} to {shares.of(proof.after)}, "
            f"{advice.false_alarms_before} false alarms"
        ]
        if stand_ins(proof.after - proof.before):
            before, after = (shares.of(aims, stand_ins) for aims in (proof.before, proof.after))
            lines.append(f"       in stand-in steps: {before} to {after}")
        rules = candidate.entry.rules
        for rule in rules if verbose else rules[:_MOST_RULES_SHOWN]:
            about = f" for calls of {rule.tool}" if rule.tool else ""
            lines.append(Row(f"       {candidate.kind}{about}: {rule.summary()}"))
        if not verbose and (more := len(rules[_MOST_RULES_SHOWN:])):
            lines.append(f"       and {counted(more, 'more rule')}")
        items.append([*lines, names_line("       closes", proof.closes, rows=1)])
    yield Listing("check", items, _MOST_PROOFS_SHOWN)
    if not advice.proofs:
        yield "  No learned rule closes a miss." if advice.gaps else "  Nothing is missed."
    canaries = [candidate.step for candidate in advice.canaries]
    yield names_line("  For hardened mode, canaries from recorded rejections", canaries)
    rejected = [f"a {candidate.kind} on {candidate.step}" for candidate in advice.rejected]
    yield names_line("  Not advised, for a false alarm", rejected)


def _is_even(aims: Collection[Aim], cases: int) -> bool:
    counts = Counter(aim.case for aim in aims)
    return len({counts[case] for case in range(cases)}) == 1


def _gaps(gaps: list[Gap]) -> Listing:
    items = []
    for gap in gaps:
        closed = gap.localized_when_hardened
        hardened = f", of which hardened mode closes {closed}" if closed else ""
        missed = f"{gap.step}, {gap.operator}: {gap.missed} missed{hardened}"
        items.append([f"  {missed}. It takes {_REMEDIES[gap.remedy]}."])
    return Listing("gap", items, _MOST_GAPS_SHOWN, ["== Misses that no learned rule closes =="])


def _idle(advice: Advice) -> Iterator[Part]:
    if advice.untried_classes:
        untried = ", ".join(advice.untried_classes)
        yield (
            f"No check is called idle, since some steps met no fault of class {untried}. "
            "--faults all tries every class."
        )
    items = []
    for check in advice.idle:
        why = (
            f"all {check.fired} that it catches are caught anyway" if check.fired else "never fired"
        )
        items.append([f"  {check.step}: {check.channel} {check.rule}: {why}"])
    heading = [
        "== Checks that add nothing against these faults ==",
        "  They may still catch faults that no operator makes, or stop a run sooner.",
    ]
    yield Listing("idle check", items, _MOST_IDLE_SHOWN, heading)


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
