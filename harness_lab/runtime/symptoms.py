"""What a finished run shows without any further call: failures, a crash, verdicts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter

from harness_lab.records.diagnosis import Diagnosis
from harness_lab.runtime.recorder import Crossing, Recorder, Violation
from harness_lab.values.describe import brief, describe_error

_finish_of: Callable[[Crossing], int] = attrgetter("finished")
# A sweep meets the same few diagnoses again and again, and a frozen record is slow to build.
_diagnosis = lru_cache(maxsize=256)(Diagnosis)


@dataclass(slots=True)
class Symptoms:
    finished: list[Crossing]
    verdicts: list[Diagnosis]
    recovered: list[Diagnosis]
    # The first failure that stands, or an exception from outside every step.
    failure: Diagnosis | None = None
    failed_at: int | None = None
    # The exception by which the harness acted on its checker's last no.
    refusal: Diagnosis | None = None

    @property
    def noticed(self) -> bool:
        return bool(self.failure or self.verdicts or self.recovered)


def read_symptoms(recorder: Recorder, escaped: BaseException | None) -> Symptoms:
    finished = [call for call in recorder.crossings if call.finished is not None]
    finished.sort(key=_finish_of)
    symptoms = Symptoms(finished, [], [])
    failed = []
    for call in finished:
        if call.rejected:
            symptoms.verdicts.append(_verdict(call))
        if call.failure is not None and (
            recorder.mode.observes or isinstance(call.error, Violation)
        ):
            failed.append(call)
    source = None if escaped is None else _source_of(escaped, finished)
    culprit = source if source is not None and source.failure else None
    # The common case, a single failure that ended the run, needs no sorting out.
    if failed and failed != [culprit]:
        standing, recovered = _split_failures(finished, failed, culprit)
        symptoms.recovered = [_blame(call, call.layer, recovered=True) for call in recovered]
        culprit = standing[0] if standing else culprit

    if culprit is not None:
        symptoms.failed_at = culprit.finished
        symptoms.failure = _blame(culprit, _surfaced_in(culprit, source, finished))
    elif escaped is not None and not _is_control_flow(escaped, finished):
        message = f"raised {describe_error(escaped)} outside any step"
        crash = Diagnosis(True, channel="traceback", message=message)
        if finished and finished[-1].rejected:
            symptoms.refusal = crash
        else:
            symptoms.failure = crash
    return symptoms


def _is_control_flow(escaped: BaseException, finished: list[Crossing]) -> bool:
    """An error that merely wraps it, as when retries run out, is the harness giving up."""
    if any(call.error is escaped for call in finished):
        return True
    grouped = escaped.exceptions if isinstance(escaped, BaseExceptionGroup) else ()
    return bool(grouped) and all(_is_control_flow(inner, finished) for inner in grouped)


def _split_failures(
    finished: list[Crossing], failed: list[Crossing], fatal: Crossing | None
) -> tuple[list[Crossing], list[Crossing]]:
    """The observed failures that stand, and those that a later call of the step put right."""
    last_success = {call.step: call.started for call in finished if call.succeeded}
    origins: dict[int, Crossing] = {}
    standing = []
    for call in failed:
        # An exception that passes through enclosing steps belongs to the step it came from.
        origin = origins.setdefault(id(call.error), call)
        if call is fatal or last_success.get(call.step, -1) < _finish_of(call):
            standing.append(origin)
    return standing, [call for call in origins.values() if call not in standing]


def _source_of(escaped: BaseException, finished: list[Crossing]) -> Crossing | None:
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


def _encloses(outer: Crossing, inner: Crossing) -> bool:
    call = inner.parent
    while call is not None and call is not outer:
        call = call.parent
    return call is outer and inner.failure is not None


def _surfaced_in(culprit: Crossing, source: Crossing | None, finished: list[Crossing]) -> str:
    if source is not None and source.failure is not None:
        return source.layer
    later_no = (c for c in finished if c.rejected and _finish_of(c) > _finish_of(culprit))
    return next(later_no, culprit).layer


def _blame(call: Crossing, surfaced_in: str, *, recovered: bool = False) -> Diagnosis:
    channel, message = call.failure or ("traceback", "")
    return _diagnosis(
        True, call.layer, call.step, call.index, channel, surfaced_in, recovered, message
    )


def _verdict(call: Crossing) -> Diagnosis:
    message = f"{call.step} said no"
    if call.recorder.mode.explains:
        message += f": {brief(call.output, 160)}"
    return _diagnosis(True, channel="verdict", surfaced_in=call.layer, message=message)
