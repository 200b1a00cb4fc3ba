"""Conversation logs and spans as evidence: each is re-enacted through the conversation bench."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from harness_lab.adapters.conversation import log_bench
from harness_lab.bench import case_of, harness_of
from harness_lab.chat.messages import Message
from harness_lab.checks.messages import pairing_fault
from harness_lab.diagnose.evidence import Evidence, Source, call_blamed, turn_of
from harness_lab.diagnose.requests import RecordedRequests, results_delivered
from harness_lab.diagnose.second_look import OF_ARGUMENTS, reconsidered
from harness_lab.engine.harness import Harness
from harness_lab.logs.conversations import Conversation, read_log
from harness_lab.logs.genai import AgentRun, Crash
from harness_lab.records.diagnosis import Diagnosis
from harness_lab.records.run import Run
from harness_lab.records.trace import Trace
from harness_lab.runtime.modes import Mode
from harness_lab.values.snapshot import Snapshot

_LOOP_ORDER = ("prompt", "context", "model", "guardrail", "tool", "verify")
_UNANSWERED = re.compile(r"call .* has no result")


def logged_source(path: str, mode: Mode, checks: str | None) -> Source:
    return Source(_cases(path, mode, checks))


def _cases(path: str, mode: Mode, checks: str | None) -> Iterator[Evidence]:
    entries, requests = read_log(path), RecordedRequests()
    has_spans = any(isinstance(entry, AgentRun) for entry in entries)
    delivery = {"context": {"relation": results_delivered}}
    benches = [log_bench(path, context=requests.next, checks=delivery)] if has_spans else []
    # Checks learned from a log have never seen a real trimmer, so they get the history untrimmed.
    if checks or not has_spans:
        benches.append(log_bench(path, checks=checks))
    for index, entry in enumerate(entries):
        spans = entry if isinstance(entry, AgentRun) else AgentRun()
        requests.start(spans.requests)
        runs = [
            harness_of(bench).run(Snapshot(case_of(bench, index)), _limited(mode, spans))
            for bench in (benches if _has_content(entry.messages) else ())
        ]
        evidence = _evidence(entry, spans, runs or [Run(entry.messages, mode.name, Trace())])
        # Spans say which layer did what. A bare log has to be read for it.
        if evidence.run.findings and not has_spans:
            evidence = _second_look(evidence, entry.messages, harness_of(benches[0]), mode)
        yield evidence


def _second_look(
    evidence: Evidence, messages: list[Message], harness: Harness, mode: Mode
) -> Evidence:
    run = evidence.run
    first, *later = run.findings
    lead = reconsidered(first, run, messages, lambda other: harness.run(Snapshot(other), mode))
    if lead is first:
        return evidence
    return replace(
        evidence,
        run=replace(run, findings=(lead, *later)),
        suspects=lambda found: (str(first.layer),) if found is lead else evidence.suspects(found),
        turns={**evidence.turns, lead: evidence.turns[first]},
    )


def _has_content(messages: list[Message]) -> bool:
    replied = any(message["role"] == "assistant" for message in messages)
    return replied and any(m.get("content") or m.get("tool_calls") for m in messages)


def _limited(mode: Mode, spans: AgentRun) -> Mode:
    """Where the spans lack the requests, only the layers that they do show are checked."""
    if not mode.observes or not spans.witnessed or "context" in spans.witnessed:
        return mode
    return Mode(mode.name, checked_layers=frozenset(spans.witnessed))


def _evidence(entry: Conversation | AgentRun, spans: AgentRun, runs: list[Run]) -> Evidence:
    turns = {_as_logged(f, run): _turn(f, run.trace) for run in runs for f in run.findings}
    turns |= {_crash_finding(crash): crash.turn for crash in spans.crashes}

    def order(finding: Diagnosis) -> tuple[bool, int, int]:
        # What only the end of the log shows comes after everything in its last turn.
        layer = finding.layer if finding.step else "verify"
        return finding.recovered, turns[finding], _LOOP_ORDER.index(layer or "verify")

    label = entry.metadata.get("id", entry.metadata.get("trace_id"))
    return Evidence(
        replace(runs[0], findings=tuple(sorted(turns, key=order))),
        bool(runs[0].trace),
        partial(_suspects, witnessed=spans.witnessed),
        {finding: turn for finding, turn in turns.items() if turn},
        None if label is None else str(label),
    )


def _turn(finding: Diagnosis, trace: Trace) -> int:
    call = call_blamed(finding, trace)
    return len(trace.of_layer("model")) if call is None else turn_of(call, trace) or 1


def _as_logged(finding: Diagnosis, run: Run) -> Diagnosis:
    """The bench's own verifier is no checker of the user's: its no is a fault in the history."""
    if finding.channel != "verdict" or finding.surfaced_in != "verify":
        return finding
    reason: Any = run.trace.of_layer("verify")[-1].output
    return Diagnosis(True, "context", None, None, "contract", "verify", False, str(reason))


def _crash_finding(crash: Crash) -> Diagnosis:
    """A model API refuses an unpaired history, for which the model is not to blame."""
    raised = f"raised {crash.error}"
    if crash.request and (fault := pairing_fault(crash.request)):
        message = f"contract calls_paired: {fault}; the model call then {raised}"
        return Diagnosis(
            True, "context", "context", crash.turn - 1, "contract", "model", False, message
        )
    return Diagnosis(
        True, crash.layer, crash.step, crash.call, "traceback", crash.layer, crash.recovered, raised
    )


def _suspects(finding: Diagnosis, witnessed: set[str]) -> tuple[str, ...]:
    """A log holds the history as it was stored, and not what each layer handed on."""
    if finding.layer == "context":
        no_result = _UNANSWERED.search(finding.message) and "tool" not in witnessed
        return ("tool",) if no_result else ("prompt",)
    if finding.layer == "prompt":
        return ("context",)
    if finding.layer in ("model", "tool") and finding.channel != "traceback":
        stored = () if finding.layer in witnessed else ("context",)
        # A result that does not echo its arguments may have been given other arguments.
        unechoed = finding.layer == "tool" and finding.message.endswith(OF_ARGUMENTS)
        if "[grounded rule]" in finding.message:
            return (*stored, "tool")  # The result that gave the id may have lost it since.
        return ("model", *stored) if unechoed else stored
    return ()
