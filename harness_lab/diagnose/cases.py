"""What `harness-lab diagnose` says about one case."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from harness_lab.diagnose.against import GoodRuns
from harness_lab.diagnose.evidence import Evidence, call_blamed, turn_of, with_finding
from harness_lab.records.diagnosis import Diagnosis
from harness_lab.records.run import Run
from harness_lab.records.trace import Call
from harness_lab.values.compare import Difference
from harness_lab.values.describe import brief
from harness_lab.values.differences import (
    CHANGE_WIDTH,
    Change,
    both_sides,
    differences,
    first_changes,
)
from harness_lab.values.parts import part_at
from harness_lab.values.paths import format_path, parse_path
from harness_lab.values.plain import to_plain

Status = Literal["fault", "refused", "recovered", "healthy", "cannot_judge"]

_FIELD = re.compile(
    r'\bat (\$(?:\.\w+|\[-?\d+\]|\["(?:[^"\\]|\\["\\nrtbf]|\\u[0-9a-f]{4})*"\])*)(?::| |$) ?(.*)'
)
_REPLAYED = re.compile(r"recorded (.*), (reference|re-run) (.*)")


class Diff(NamedTuple):
    """`expected_by` says where the expected side comes from."""

    expected_by: str | None = None
    changes: tuple[Change, ...] = ()


_NO_DIFF = Diff()


@dataclass(frozen=True, slots=True)
class CaseReport:
    case: int
    label: str | None
    status: Status
    diagnosis: Diagnosis
    suspects: tuple[str, ...] = ()
    turn: int | None = None
    field: str | None = None
    diff: Diff = _NO_DIFF

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.diagnosis.to_dict(),
            "status": self.status,
            "label": self.label,
            "suspects": list(self.suspects),
            "turn": self.turn,
            "field": self.field,
            "expected_by": self.diff.expected_by,
            "diff": [change._asdict() for change in self.diff.changes],
        }


def status_of(run: Run) -> Status:
    """Checkers say no and steps are retried in a healthy harness. A result that fails to verify
    in the end is a fault, though."""
    diagnosis = run.diagnosis
    if not diagnosis.detected:
        return "healthy"
    if diagnosis.recovered:
        return "recovered"
    if diagnosis.channel != "verdict":
        return "fault"
    verdicts = [call.rejected for call in run.trace.of_layer("verify") if call.rejected is not None]
    return "fault" if verdicts and verdicts[-1] else "refused"


def report_on(case: int, evidence: Evidence, good: GoodRuns | None) -> tuple[CaseReport, Run]:
    run = evidence.run
    compared = [] if good is None else list(good.compare(run))
    if divergence := next((_divergence(c, d[0]) for c, d in compared if d and c.succeeded), None):
        run = with_finding(run, divergence)
    diagnosis = run.diagnosis
    if not diagnosis.detected:
        if reason := _why_unjudged(evidence, good is None or bool(compared)):
            diagnosis = Diagnosis(None, message=f"cannot judge: {reason}")
        return CaseReport(
            case, evidence.label, "cannot_judge" if reason else "healthy", diagnosis
        ), run

    call = call_blamed(diagnosis, run.trace)
    blamed = diagnosis.step, diagnosis.call
    from_good = next((found for c, found in compared if (c.step, c.index) == blamed), [])
    diff = Diff("a good run", first_changes(from_good)) if from_good else _own_diff(diagnosis, call)
    named = _FIELD.search(diagnosis.message)
    report = CaseReport(
        case,
        evidence.label,
        status_of(run),
        diagnosis,
        evidence.suspects(diagnosis),
        turn=evidence.turns.get(diagnosis) or (turn_of(call, run.trace) if call else None),
        field=named[1] if named else next((change.path for change in diff.changes), None),
        diff=diff,
    )
    return report, run


def _why_unjudged(evidence: Evidence, matched: bool) -> str | None:
    if not evidence.has_content:
        return "no content was recorded"
    return None if matched else "no call has the input of a call in a good run"


def _divergence(call: Call, first: Difference) -> Diagnosis:
    good, now = both_sides(first, 80)
    message = f"differs from a good run at {format_path(first.path)}: good {good}, now {now}"
    return Diagnosis(True, call.layer, call.step, call.index, "replay", None, False, message)


def _own_diff(diagnosis: Diagnosis, call: Call | None) -> Diff:
    """With no good run: against the replay, the step's own input, or what the check wanted."""
    if call is None or diagnosis.channel not in ("contract", "relation", "replay"):
        return _NO_DIFF
    named = _FIELD.search(diagnosis.message)
    path, reason = named.groups() if named else ("$", diagnosis.message)
    if diagnosis.channel == "replay" and (replayed := _REPLAYED.fullmatch(reason)):
        return Diff(f"the {replayed[2]}", (Change(path, replayed[3], replayed[1]),))
    output, given = to_plain(call.output), to_plain(call.args[-1:])
    rewrites = call.layer in ("prompt", "context") and given and _alike(given[0], output)
    if rewrites and (changes := first_changes(differences(given[0], output))):
        return Diff("the step's input", changes)
    rule = diagnosis.message.partition(":")[0]
    path, part = _nearest_part(output, path)
    return Diff("the check", (Change(path, f"passes {rule}", brief(part, CHANGE_WIDTH)),))


def _alike(given: Any, output: Any) -> bool:
    """Lists of the same sort of item, as on both sides of a trimmer."""
    if not (isinstance(given, list) and isinstance(output, list)):
        return False
    return all(type(old) is type(new) for old, new in zip(given[:1], output[:1], strict=False))


def _nearest_part(value: Any, written_path: str) -> tuple[str, Any]:
    """The part that a message names, or else the innermost one on the way to it."""
    path = parse_path(written_path)
    # Learned rules address a list of messages as they would a request that holds it.
    if isinstance(value, list) and path[:1] == ("messages",):
        path = path[1:]
    for length in range(len(path), 0, -1):
        with suppress(LookupError):
            return format_path(path[:length]), part_at(value, path[:length])
    return "$", value
