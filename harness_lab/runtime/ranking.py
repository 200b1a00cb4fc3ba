"""The one order of findings, causes before consequences. The first fault is the diagnosis.

1. What was seen at a step (a crash, a failed check, a difference), in the order the calls
   finished: a later call may only have been handed the damage.
2. What checks on the whole run inferred, in the order they were declared.
3. A crash outside every step, and a checker's no. These show a fault, but not its layer.
4. Failures that a retry put right.
5. What is merely unusual, in the same order.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

from harness_lab.core.records.finding import Finding
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Trace, turns_in

_ORDER_IN_A_TURN = {
    layer: place
    for place, layer in enumerate(("prompt", "context", "model", "guardrail", "tool", "verify"))
}


def ranked(findings: list[Finding], trace: Trace) -> tuple[Finding, ...]:
    """Findings that rank alike keep their order."""
    if len(findings) < 2:
        return tuple(findings)
    calls = {(call.step, call.index): call for call in trace}

    def moment(finding: Finding) -> float:
        call = calls.get((finding.step, finding.call))  # type: ignore[arg-type]
        # A failed span is not in the trace, where its retry has taken its number.
        if call is None or (finding.channel == "traceback" and call.failure is None):
            return _moment_of_turn(finding, trace)
        return math.inf if call.finished is None else call.finished

    def rank(finding: Finding) -> tuple[bool, int, float]:
        unusual = finding.severity == "unusual"
        if finding.recovered:
            return unusual, 4, 0
        if finding.step is not None and not finding.whole_run:
            return unusual, 1, moment(finding)
        return unusual, 3 if finding.channel in ("traceback", "verdict") else 2, 0

    return tuple(sorted(findings, key=rank))


def with_findings(run: Run, added: Iterable[Finding]) -> Run:
    """A finished run with more findings. On a tie, one that already named a layer stays ahead."""
    named = [finding for finding in run.findings if finding.layer]
    unnamed = [finding for finding in run.findings if not finding.layer]
    findings = ranked(with_turns([*named, *added, *unnamed], run.trace), run.trace)
    if len(findings) == len(run.findings):
        return replace(run, findings=tuple(with_turns(run.findings, run.trace)))
    # A newly found cause still surfaced where the run first showed it.
    before = run.diagnosis
    if before.surfaced_in and not before.recovered:
        findings = (replace(findings[0], surfaced_in=before.surfaced_in), *findings[1:])
    return replace(run, findings=findings)


def with_turns(findings: Iterable[Finding], trace: Trace) -> list[Finding]:
    """Gives each finding the turn of its call. A run with no model step has no turns."""
    if not trace.of_layer("model"):
        return list(findings)
    turns: dict[tuple[str | None, int | None], int] = {
        (call.step, call.index): turn for call, turn in zip(trace, turns_in(trace), strict=True)
    }
    return [f if f.turn else replace(f, turn=turns.get((f.step, f.call))) for f in findings]


def _moment_of_turn(finding: Finding, trace: Trace) -> float:
    """Where a call that the trace lacks would have stood."""
    if finding.turn is not None and finding.layer in _ORDER_IN_A_TURN:
        place = finding.turn, _ORDER_IN_A_TURN[finding.layer]
        for call, turn in zip(trace, turns_in(trace), strict=True):
            if (turn, _ORDER_IN_A_TURN.get(call.layer, 0)) >= place:
                return call.started
    return math.inf
