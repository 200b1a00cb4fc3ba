"""Makes findings of the checks that failed, on a call or on the whole run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from harness_lab.core.records.check import Blame, RunCheck, objection_in
from harness_lab.core.records.finding import Finding, finding_from
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call, FailedCheck
from harness_lab.core.values.describe import describe_error, shorten

# These hand on the conversation so far, so one fault in it is there again on every later turn.
_HISTORY_LAYERS = ("prompt", "context")


def finding_at(
    call: Call,
    failed: FailedCheck,
    surfaced_in: str | None,
    *,
    recovered: bool = False,
    message: str | None = None,
) -> Finding:
    """The finding for one exit check of one call. `message` is the check's, where that is known."""
    return finding_from(
        failed.reason,
        failed.check,
        layer=call.layer,
        step=call.step,
        call=call.index,
        channel=failed.channel,
        surfaced_in=surfaced_in,
        recovered=recovered,
        message=message or failed.message,
    )


def without_repeats(findings: Iterable[Finding]) -> list[Finding]:
    """A fault that stays in the history from call to call is listed once, where it first showed."""
    firsts: list[Finding] = []
    repeats: list[int] = []
    # By the fault, and the call on which it would be seen next.
    awaited: dict[tuple[object, int], int] = {}
    for found in findings:
        # Not by its field, which moves as a history is trimmed.
        fault = found.step, found.check, found.rule, found.expected, found.actual, found.severity
        position = awaited.pop((fault, found.call or 0), len(firsts))
        if position == len(firsts):
            firsts.append(found)
            repeats.append(0)
        else:
            repeats[position] += 1
        if found.layer in _HISTORY_LAYERS:
            awaited[fault, (found.call or 0) + 1] = position
    return [replace(f, repeats=n) if n else f for f, n in zip(firsts, repeats, strict=True)]


def failed_run_checks(run: Run, checks: tuple[RunCheck, ...]) -> Iterator[Finding]:
    """Applies the checks on the whole run."""
    for check in checks:
        for reason, call in _objections(check, run):
            yield finding_from(
                reason,
                check.rule,
                layer=check.layer or (call.layer if call else None),
                step=call.step if call else None,
                call=call.index if call else None,
                channel=check.channel,
                message=f"run check {check.rule}: {shorten(reason, 300)}",
                whole_run=True,
            )


def _objections(check: RunCheck, run: Run) -> list[tuple[str, Call | None]]:
    """A check that can point at calls may point at several."""
    try:
        answer = check.judge(run)
        blames = answer if type(answer) is list else [answer]
        if blames and all(isinstance(blame, Blame) for blame in blames):
            return blames
        reason = objection_in(answer)
    except Exception as error:
        reason = f"raised {describe_error(error)}"
    return [] if reason is None else [(reason, None)]
