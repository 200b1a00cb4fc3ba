"""Gathers the findings of a finished run. It sees the trace and the declared checks, no more."""

from dataclasses import replace
from typing import Any

from harness_lab.core.records.finding import Finding
from harness_lab.core.records.run import Run, withhold_secrets_of
from harness_lab.runtime.failed_checks import failed_run_checks
from harness_lab.runtime.ranking import ranked, with_turns
from harness_lab.runtime.recorder import Recorder
from harness_lab.runtime.replay import Wait, first_divergence, first_passed_canary
from harness_lab.runtime.scope import call_within
from harness_lab.runtime.source_lines import source_of
from harness_lab.runtime.symptoms import Symptoms, read_symptoms


async def examine(run: Run, recorder: Recorder, wait: Wait) -> tuple[Finding, ...]:
    """Everything noticed, ranked. Run checks, replay and canaries run where they can add to it.

    The run is also judged in each of `recorder.other_modes`, and no code of the user's runs twice.
    """
    own = recorder.mode
    done: dict[object, Any] = {}
    for mode in recorder.other_modes:
        # A check that failed or called a step has made this another run than an unchecked one.
        if mode.observes or not (recorder.aside.used or any(c.failed_checks for c in run.trace)):
            recorder.mode = mode
            try:
                recorder.other_findings[mode.name] = await _findings(run, recorder, wait, done)
            finally:
                recorder.mode = own
    return await _findings(run, recorder, wait, done)


async def _findings(
    run: Run, recorder: Recorder, wait: Wait, done: dict[object, Any]
) -> tuple[Finding, ...]:
    mode, trace = recorder.mode, run.trace
    reading = mode.observes, mode.enforces, mode.explains
    if (symptoms := done.get(reading)) is None:
        symptoms = done[reading] = read_symptoms(recorder, run.error)
    faults, unusual = list(symptoms.failures), list(symptoms.unusual)
    stopped_at_culprit = mode.enforces and symptoms.failed_at is not None
    if recorder.checks.run_checks and mode.observes and not stopped_at_culprit:
        crashed = bool(faults) and (mode.enforces or run.error is not None)
        if "checks" not in done:
            failed = failed_run_checks(run, recorder.checks.run_checks)
            done["checks"] = call_within(recorder.aside, list, failed)
        for found in done["checks"]:
            # After a crash any check on the output fails; only one that names a call knows more.
            if found.step or not crashed:
                (faults if found.detected else unusual).append(found)

    if _replay_is_due(mode.replay, symptoms, bool(faults)):
        limit = symptoms.failed_at
        calls = [c for c in symptoms.finished if limit is None or (c.finished or 0) < limit]
        signs = ranked(faults + symptoms.verdicts + symptoms.recovered, trace)
        surfaced_in = signs[0].surfaced_in if signs else None
        if "replay" not in done:
            done["replay"] = await first_divergence(recorder, calls, surfaced_in, wait)
        if divergence := done["replay"]:
            faults.append(divergence)

    if mode.canaries and not (faults and ranked(faults, trace)[0].layer):
        if "canaries" not in done:
            done["canaries"] = await first_passed_canary(recorder, wait)
        if passed := done["canaries"]:
            faults.append(passed)

    findings = faults + symptoms.verdicts + symptoms.refusals + symptoms.recovered + unusual
    if findings and mode.explains:
        withhold_secrets_of(run)
        findings = with_turns(_with_sources(findings, recorder), trace)
    return ranked(findings, trace)


def _replay_is_due(policy: str, symptoms: Symptoms, check_failed: bool) -> bool:
    if policy == "when_noticed":
        return check_failed or bool(symptoms.verdicts or symptoms.recovered)
    if policy == "after_verdict":
        return bool(symptoms.verdicts) and not symptoms.failures
    return policy == "always"


def _with_sources(findings: list[Finding], recorder: Recorder) -> list[Finding]:
    steps = {call.step: call.spec for call in recorder.live_calls}
    return [
        replace(f, source=source_of(steps[f.step])) if f.step in steps and not f.source else f
        for f in findings
    ]
