"""Names the guilty layer. It sees the trace and the declared checks, and nothing else."""

from collections.abc import Iterator

from harness_lab.records.check import Blame, RunCheck, objection_in
from harness_lab.records.diagnosis import Diagnosis
from harness_lab.records.run import Run
from harness_lab.runtime.canaries import first_passed_canary
from harness_lab.runtime.recorder import Recorder
from harness_lab.runtime.replay import Wait, first_divergence
from harness_lab.runtime.scope import call_within
from harness_lab.runtime.symptoms import Symptoms, read_symptoms
from harness_lab.values.describe import describe_error, shorten


async def examine(run: Run, recorder: Recorder, wait: Wait) -> tuple[Diagnosis, ...]:
    """Everything noticed, most telling first."""
    mode = recorder.mode
    symptoms = read_symptoms(recorder, run.error)
    findings = [] if symptoms.failure is None else [symptoms.failure]
    if recorder.checks.run_checks and mode.observes and not (findings and findings[0].layer):
        failed = failed_run_checks(run, recorder.checks.run_checks)
        objections = call_within(recorder.aside, list, failed)
        # After a crash any check on the output fails; only one that points at a call knows more.
        findings[:0] = [found for found in objections if found.step or not findings]

    if _replay_is_due(mode.replay, symptoms, bool(findings)):
        limit = symptoms.failed_at
        calls = [c for c in symptoms.finished if limit is None or (c.finished or 0) < limit]
        first_sign = next(iter(findings + symptoms.verdicts + symptoms.recovered), None)
        surfaced_in = first_sign.surfaced_in if first_sign else None
        if divergence := await first_divergence(recorder, calls, surfaced_in, wait):
            findings.insert(0, divergence)

    nobody_named = not findings or findings[0].layer is None
    if mode.canaries and nobody_named and (passed := await first_passed_canary(recorder, wait)):
        findings.insert(0, passed)

    findings += symptoms.verdicts
    if symptoms.refusal is not None:
        findings.append(symptoms.refusal)
    return (*findings, *symptoms.recovered)


def _replay_is_due(policy: str, symptoms: Symptoms, check_failed: bool) -> bool:
    if policy == "when_noticed":
        return check_failed or symptoms.noticed
    if policy == "after_verdict":
        return bool(symptoms.verdicts) and symptoms.failure is None
    return policy == "always"


def failed_run_checks(run: Run, checks: tuple[RunCheck, ...]) -> Iterator[Diagnosis]:
    for check in checks:
        call = None
        try:
            answer = check.judge(run)
            if isinstance(answer, Blame):
                answer, call = answer
            reason = objection_in(answer)
        except Exception as error:
            reason = f"raised {describe_error(error)}"
        if reason is not None:
            yield Diagnosis(
                True,
                layer=check.layer or (call.layer if call else None),
                step=call.step if call else None,
                call=call.index if call else None,
                channel=check.channel,
                message=f"run check {check.rule}: {shorten(reason, 300)}",
            )
