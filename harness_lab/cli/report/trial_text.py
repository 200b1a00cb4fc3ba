"""One trial, step by step, as plain text."""

from collections.abc import Iterator, Sequence

from harness_lab.cli.report.terminal import table
from harness_lab.core.records.trace import Call
from harness_lab.core.values.describe import brief
from harness_lab.core.values.paths import format_path
from harness_lab.sweep.engine.results import Trial
from harness_lab.sweep.engine.score import DETECTED
from harness_lab.sweep.engine.trial import TrialRun

_VALUE_WIDTH = 140


def verdict_table(attempts: Sequence[TrialRun]) -> Iterator[str]:
    """The fault, and one row for each mode."""
    yield from fault_lines(attempts[0].trial)
    yield ""
    yield from outcome_table([attempt.trial for attempt in attempts])


def fault_lines(trial: Trial) -> Iterator[str]:
    """What was injected, and where. For a code fault its diff follows."""
    call = "" if trial.call is None else f", call {trial.call}"
    yield (
        f"Injected {trial.operator} ({trial.fault}, {trial.persistence}) into step {trial.step} "
        f"of layer {trial.layer}; seed {trial.seed}, case {trial.case}{call}"
    )
    if trial.mutant is not None:
        yield from (f"  {line}" for line in (trial.mutant, *(trial.diff or "").splitlines()))


def outcome_table(trials: Sequence[Trial]) -> list[str]:
    return table(
        ["mode", "layer reported", "channel", "detected", "localized", "outcome"],
        (
            [
                trial.mode,
                trial.blamed or "-",
                trial.channel or "-",
                _yes_or_no(trial.outcome in DETECTED),
                _yes_or_no(trial.outcome == "localized"),
                trial.outcome,
            ]
            for trial in trials
        ),
    )


def boundaries(attempt: TrialRun) -> Iterator[str]:
    """What crossed each boundary."""
    trial, run, _, injection = attempt
    yield ""
    yield f"== {trial.mode}: what crossed each boundary =="
    hits = dict(injection.hits)
    for call in run.trace if run else ():
        hit = call.step == trial.step and call.index in hits
        mark = f"   <-- fault injected at {format_path(hits[call.index])}" if hit else ""
        yield from _call_lines(call, mark)
    yield f"  {diagnosis_line(attempt)}"


def diagnosis_line(attempt: TrialRun) -> str:
    if attempt.run is None:
        return "The harness exited the process."
    diagnosis = attempt.run.diagnosis
    if not diagnosis.detected:
        return "Diagnosis: nothing noticed"
    culprit = diagnosis.layer or "no layer named"
    surfaced = f", surfaced in {diagnosis.surfaced_in}" if diagnosis.surfaced_in else ""
    return f"Diagnosis: {culprit}, by {diagnosis.channel}{surfaced}: {diagnosis.message}"


def _call_lines(call: Call, mark: str) -> Iterator[str]:
    indent, outer = "  ", call.parent
    while outer is not None:
        indent, outer = indent + "  ", outer.parent
    inputs = [brief(value, _VALUE_WIDTH) for value in call.args]
    inputs += [f"{name}={brief(value, _VALUE_WIDTH)}" for name, value in call.kwargs.items()]
    yield f"{indent}[{call.layer}] {call.step} #{call.index}{mark}"
    yield from (f"{indent}    in:  {text}" for text in inputs)
    if call.raised is None:
        yield f"{indent}    out: {brief(call.output, _VALUE_WIDTH)}"
    if call.failure or call.raised:
        yield f"{indent}    {call.failure.message if call.failure else f'raised {call.raised}'}"


def _yes_or_no(fact: bool) -> str:
    return "yes" if fact else "no"
