"""What a finished run shows without any further call: failures, a crash, verdicts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from harness_lab.checks.suites.refusals import blamed
from harness_lab.core.records.finding import Finding
from harness_lab.core.values.describe import brief, describe_error
from harness_lab.runtime.failed_checks import finding_at, without_repeats
from harness_lab.runtime.recorder import LiveCall, Recorder, Violation
from harness_lab.runtime.redone import Retries
from harness_lab.runtime.source_lines import line_that_raised

_finish_of: Callable[[LiveCall], int] = attrgetter("finished")


@dataclass(slots=True)
class Symptoms:
    """The calls in the order they finished, and the findings that they hold."""

    finished: list[LiveCall]
    # Failures that stand, or an exception from outside every step. An enforced run has one at most.
    failures: list[Finding] = field(default_factory=list)
    # When the first of them was seen at a step.
    failed_at: int | None = None
    verdicts: list[Finding] = field(default_factory=list)
    # The exception by which the harness acted on its checker's last no.
    refusals: list[Finding] = field(default_factory=list)
    recovered: list[Finding] = field(default_factory=list)
    unusual: list[Finding] = field(default_factory=list)


def read_symptoms(recorder: Recorder, escaped: BaseException | None) -> Symptoms:
    """`escaped` is the exception that ended the harness, if one did."""
    mode = recorder.mode
    finished = [call for call in recorder.live_calls if call.finished is not None]
    finished.sort(key=_finish_of)
    symptoms = Symptoms(finished)
    failed, let_through = [], []
    for call in finished:
        if call.rejected:
            symptoms.verdicts.append(_verdict(call))
        if call.failure is not None and (mode.observes or isinstance(call.error, Violation)):
            failed.append(call)
        if call.failed_checks:
            # The last check is the one that raised, if any did.
            passed = call.failed_checks[:-1] if call.failure else call.failed_checks
            let_through += [
                (call, _with_providers_word(finding_at(call, check, call.layer), call))
                for check in passed
            ]
    source = None if escaped is None else _source_of(escaped, finished)
    culprits = [source] if source is not None and source.failure else []
    # The common case, a single failure that ended the run, needs no sorting out.
    if failed and failed != culprits:
        standing, recovered = _split_failures(finished, failed, next(iter(culprits), None))
        symptoms.recovered = [_blame(call, call.layer, recovered=True) for call in recovered]
        culprits = (standing[:1] if mode.enforces else list(dict.fromkeys(standing))) or culprits

    if culprits:
        symptoms.failed_at = culprits[0].finished
        symptoms.failures = [_blame(c, _surfaced_in(c, source, finished)) for c in culprits]
    elif escaped is not None and not _is_control_flow(escaped, finished):
        crash = Finding(
            True,
            channel="traceback",
            message=f"raised {describe_error(escaped)} outside any step",
            rule="crash",
            actual=type(escaped).__name__,
            source=line_that_raised(escaped) if mode.explains else None,
        )
        refused = finished and finished[-1].rejected
        (symptoms.refusals if refused else symptoms.failures).append(crash)
    if let_through:
        _add_checks_that_did_not_raise(symptoms, let_through)
    return symptoms


def _add_checks_that_did_not_raise(
    symptoms: Symptoms, let_through: list[tuple[LiveCall, Finding]]
) -> None:
    for finding in without_repeats(finding for _, finding in let_through):
        (symptoms.failures if finding.detected else symptoms.unusual).append(finding)
    moments = [symptoms.failed_at, *(c.finished for c, finding in let_through if finding.detected)]
    symptoms.failed_at = min((at for at in moments if at is not None), default=None)


def _is_control_flow(escaped: BaseException, finished: list[LiveCall]) -> bool:
    """An error that merely wraps it, as when retries run out, is the harness giving up."""
    if any(call.error is escaped for call in finished):
        return True
    grouped = escaped.exceptions if isinstance(escaped, BaseExceptionGroup) else ()
    return bool(grouped) and all(_is_control_flow(inner, finished) for inner in grouped)


def _split_failures(
    finished: list[LiveCall], failed: list[LiveCall], fatal: LiveCall | None
) -> tuple[list[LiveCall], list[LiveCall]]:
    """The observed failures that stand, and those whose work was redone."""
    retries = Retries(finished)
    # The work that was lost is that of the outermost step that the exception left.
    outermost = {id(call.error): call for call in failed}
    origins: dict[int, LiveCall] = {}
    standing = []
    for call in failed:
        # An exception that passes through enclosing steps belongs to the step it came from.
        origin = origins.setdefault(id(call.error), call)
        lost = call is outermost[id(call.error)] and not retries.was_redone(call)
        if call is fatal or lost or not retries.successes_after(call):
            standing.append(origin)
    standing.sort(key=_finish_of)
    return standing, [call for call in origins.values() if call not in standing]


def _source_of(escaped: BaseException, finished: list[LiveCall]) -> LiveCall | None:
    """The innermost step that the exception, or the one it wraps, came from."""
    raisers = {id(call.error): call for call in reversed(finished) if call.error is not None}
    source = raisers.get(id(escaped))
    if source is not None and len(raisers) == 1:
        return source
    for error, explicit in _wrapped_by(escaped, set()):
        inner = raisers.get(id(error))
        if inner is not None and (source is None or (explicit and _encloses(source, inner))):
            source = inner
    return source


def _wrapped_by(error: BaseException, seen: set[int]) -> Iterator[tuple[BaseException, bool]]:
    """What an exception stands for, outermost first, and whether the code said so with `from`."""
    seen.add(id(error))
    named = [*getattr(error, "exceptions", ())] if isinstance(error, BaseExceptionGroup) else []
    if error.__cause__ is not None:
        named.append(error.__cause__)
    implied = [] if named or error.__suppress_context__ else [error.__context__]
    for inner in named + implied:
        if inner is not None and id(inner) not in seen:
            yield inner, bool(named)
            yield from _wrapped_by(inner, seen)


def _encloses(outer: LiveCall, inner: LiveCall) -> bool:
    call = inner.parent
    while call is not None and call is not outer:
        call = call.parent
    return call is outer and inner.failure is not None


def _surfaced_in(culprit: LiveCall, source: LiveCall | None, finished: list[LiveCall]) -> str:
    if source is not None and source.failure is not None:
        return source.layer
    later_no = (c for c in finished if c.rejected and _finish_of(c) > _finish_of(culprit))
    return next(later_no, culprit).layer


def _blame(call: LiveCall, surfaced_in: str, *, recovered: bool = False) -> Finding:
    return _with_providers_word(_finding_of(call, surfaced_in, recovered), call)


def _with_providers_word(finding: Finding, call: LiveCall) -> Finding:
    if call.layer != "model":
        return finding
    return blamed(finding, call.error if call.failure and not call.failed_checks else call.output)


def _finding_of(call: LiveCall, surfaced_in: str, recovered: bool) -> Finding:
    if call.failed_checks:
        said = call.failure.message if call.failure and call.raised is None else None
        failed = call.failed_checks[-1]
        return finding_at(call, failed, surfaced_in, recovered=recovered, message=said)
    explains = call.recorder.mode.explains
    return Finding(
        True,
        call.layer,
        call.step,
        call.index,
        "traceback",
        surfaced_in,
        recovered,
        call.failure.message if call.failure else "",
        rule="crash",
        actual=call.raised,
        source=line_that_raised(call.error) if explains and call.error is not None else None,
    )


def _verdict(call: LiveCall) -> Finding:
    message = f"{call.step} said no"
    if call.recorder.mode.explains:
        message += f": {brief(call.output, 160)}"
    return Finding(True, channel="verdict", surfaced_in=call.layer, message=message, rule="verdict")
