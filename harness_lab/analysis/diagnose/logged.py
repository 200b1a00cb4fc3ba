"""Reads conversation logs and spans to their end, by re-enacting them with nothing enforced."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

from harness_lab.adapters.conversation.assembly import conversation_harness
from harness_lab.analysis.diagnose.case_runs import CaseRun
from harness_lab.analysis.diagnose.requests import RecordedRequests, results_delivered
from harness_lab.chat.logs.conversations import Logged
from harness_lab.chat.logs.failures import Crash
from harness_lab.chat.logs.genai import AgentRun
from harness_lab.chat.messages import RawMessage, calls_in
from harness_lab.chat.tasks import LoggedCase
from harness_lab.checks.corrections import with_corrections
from harness_lab.checks.messages import pairing_fault
from harness_lab.checks.suites.behaviour import overrides_in
from harness_lab.checks.suites.refusals import blamed, is_about_set_up
from harness_lab.core.records.finding import Finding, finding_from
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.describe import shorten
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.runtime.modes import Mode
from harness_lab.runtime.ranking import ranked
from harness_lab.sweep.engine.harness import Harness

_PAIRED = "calls_paired"
_LONGEST_ERROR = 600


def logged_runs(entries: Iterable[Logged], mode: Mode, checks: str | None) -> Iterator[CaseRun]:
    """One run for each conversation, or for each agent run among spans."""
    return map(conversation_reader(mode, checks), entries)


def conversation_reader(mode: Mode, checks: str | None) -> Callable[[Logged], CaseRun]:
    """Re-enacts one run after another, and keeps none."""
    requests = RecordedRequests()

    @cache
    def harnesses(has_spans: bool) -> list[Harness]:
        found = []
        if has_spans:
            of_spans = [{"context": {"relation": results_delivered}}, overrides_in(checks)]
            found.append(conversation_harness(of_spans, {"context": requests.next}))
        # Checks learned from a log have never seen a real trimmer, so they get the whole history.
        if checks or not has_spans:
            found.append(conversation_harness(checks, {}))
        return found

    def read(entry: Logged) -> CaseRun:
        messages = LoggedCase(entry.messages, entry.metadata)
        spans = entry if isinstance(entry, AgentRun) else AgentRun(crashes=list(entry.crashes))
        requests.start(spans.requests)
        can_be_judged = _has_content(messages) and not entry.unknown
        runs = [
            harness.run(Snapshot(messages), _reading_mode(mode, spans))
            for harness in (harnesses(spans is entry) if can_be_judged else ())
        ] or [Run(messages, mode.name, Trace())]
        findings = _findings(runs, spans)
        if not findings and not any(message["role"] == "assistant" for message in messages):
            # A request with no reply can show a fault, but not that all went well.
            runs = [Run(messages, mode.name, Trace())]
        label = entry.metadata.get("id", entry.metadata.get("trace_id"))
        return CaseRun(
            replace(runs[0], findings=findings),
            sum(len(calls_in(message)) for message in messages),
            None if label is None else str(label),
            entry.unknown,
            spans.content_hint,
        )

    return read


def _has_content(messages: list[RawMessage]) -> bool:
    return any(m.get("content") or calls_in(m) for m in messages)


def _reading_mode(mode: Mode, spans: AgentRun) -> Mode:
    """Where the spans lack the requests, only the layers that they do show are checked."""
    if not mode.observes or not spans.witnessed or "context" in spans.witnessed:
        return replace(mode, enforces=False)
    return Mode(mode.name, checked_layers=frozenset(spans.witnessed), enforces=False)


def _findings(runs: list[Run], spans: AgentRun) -> tuple[Finding, ...]:
    trace = runs[0].trace
    found = [finding for run in runs for finding in _as_logged(run)]
    found += _later_unpaired(runs[0].case, found)
    if any(crash.refusal and not crash.recovered for crash in spans.crashes):
        # The provider's own error says more than that the run had one.
        found = [finding for finding in found if finding.check != "ended_well"]
    found = with_corrections(found, trace, runs[0].case)
    found += map(_crash_finding, spans.crashes)
    # What only the end of the log shows belongs to its last turn.
    last_turn = len(trace.of_layer("model")) or None
    placed = [
        replace(f, turn=f.turn or last_turn, suspects=_suspects(f, spans.witnessed), source=None)
        for f in dict.fromkeys(found)
    ]
    return ranked(placed, trace)


def _as_logged(run: Run) -> Iterator[Finding]:
    """The loop's own guardrail and verifier are not the user's. They repeat the checks."""
    said = {(finding.layer, finding.whole_run) for finding in run.faults}
    for finding in run.findings:
        if finding.channel != "verdict":
            yield finding
        elif finding.surfaced_in != "verify":
            if ("model", False) not in said:
                yield finding
        elif ("context", True) not in said:
            reason = run.trace.of_layer("verify")[-1].output
            yield _unpaired(reason, str(reason), surfaced_in="verify", whole_run=True)


def _later_unpaired(messages: list[RawMessage], known: list[Finding]) -> list[Finding]:
    """A check on the whole history stops at its first break, so the turns are tried one by one."""
    breaks = [f for f in known if f.check == _PAIRED and f.step and f.detected]
    if not breaks:
        return []
    fields = {finding.field for finding in breaks}
    starts = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    found = []
    for turn, (start, end) in enumerate(pairwise(starts), 2):
        # Padding keeps the positions those of the whole conversation.
        if reason := pairing_fault([{"role": "user"}] * start + messages[start:end]):
            message = f"contract {_PAIRED}: {reason}"
            where = {"step": "context", "call": turn - 1, "turn": turn, "surfaced_in": "context"}
            found.append(_unpaired(reason, message, **where))
    first_turn = breaks[0].turn or 0
    return [f for f in found if f.field not in fields and (f.turn or 0) > first_turn]


def _crash_finding(crash: Crash) -> Finding:
    """A model API refuses an unpaired history, for which the model is not to blame."""
    raised = f"raised {shorten(crash.error, _LONGEST_ERROR)}"
    if (
        not is_about_set_up(crash.refusal)
        and crash.request
        and (reason := pairing_fault(crash.request))
    ):
        message = f"contract {_PAIRED}: {reason}; the model call then {raised}"
        return _unpaired(
            reason,
            message,
            step="context",
            call=crash.turn - 1,
            turn=crash.turn,
            surfaced_in="model",
        )
    finding = Finding(
        True,
        crash.layer,
        crash.step,
        crash.call,
        "traceback",
        crash.layer,
        crash.recovered,
        raised,
        turn=crash.turn,
        rule="crash",
    )
    return blamed(finding, crash.refusal)


def _unpaired(reason: str, message: str, **where: Any) -> Finding:
    return finding_from(
        reason, _PAIRED, layer="context", channel="contract", message=message, **where
    )


def _suspects(finding: Finding, witnessed: set[str]) -> tuple[str, ...]:
    """A log holds the history as it was stored, and not what each layer handed on."""
    if finding.layer == "context":
        return tuple(layer for layer in finding.suspects if layer not in witnessed) or ("prompt",)
    suspects = set(finding.suspects)
    from_history = finding.layer in ("model", "tool") and finding.layer not in witnessed
    if finding.layer == "prompt" or (from_history and finding.channel != "traceback"):
        suspects.add("context")
    return tuple(sorted(suspects - {finding.layer}, key=lambda layer: (layer != "model", layer)))
