"""What `harness-lab diagnose` says about one case."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from harness_lab.adapters.watching.runs import agents_of, question_of
from harness_lab.analysis.diagnose.case_runs import CaseRun
from harness_lab.analysis.diagnose.good_runs import Against
from harness_lab.chat.logs.tally import counted_names
from harness_lab.core.records.finding import Diagnosis, Finding
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call
from harness_lab.core.values.compare import Difference
from harness_lab.core.values.describe import brief
from harness_lab.core.values.differences import (
    CHANGE_WIDTH,
    FieldChange,
    differences,
    first_changes,
)
from harness_lab.core.values.parts import part_at
from harness_lab.core.values.paths import format_path, parse_path
from harness_lab.core.values.plain import to_plain
from harness_lab.runtime.failed_checks import without_repeats
from harness_lab.runtime.ranking import with_findings

Status = Literal["fault", "refused", "recovered", "unusual", "healthy", "cannot_judge"]


class Diff(NamedTuple):
    """`expected_by` says where the expected side comes from. `parts` are uncut, for a page."""

    expected_by: str | None = None
    changes: tuple[FieldChange, ...] = ()
    parts: tuple[Difference, ...] = ()


_NO_DIFF = Diff()


@dataclass(frozen=True, slots=True)
class CaseReport:
    """One row of the result. The diagnosis is the first fault among the findings."""

    case: int
    label: str | None
    status: Status
    diagnosis: Diagnosis
    findings: tuple[Finding, ...]
    tool_calls: int
    diff: Diff = _NO_DIFF
    # For people to read, and not stored: the user's words, and the agent behind each step.
    question: str | None = None
    agents: Mapping[str, str] | None = None

    @property
    def first_fault(self) -> Finding | None:
        return self.findings[0] if self.diagnosis.detected else None

    def to_dict(self) -> dict[str, Any]:
        fault = self.first_fault
        return {
            **self.diagnosis.to_dict(),
            "status": self.status,
            "label": self.label,
            "suspects": list(fault.suspects) if fault else [],
            "turn": fault and fault.turn,
            "field": self.field,
            "expected_by": self.diff.expected_by,
            "diff": [change._asdict() for change in self.diff.changes],
            "findings": [finding.to_dict() for finding in self.findings],
            "tool_calls": self.tool_calls,
        }

    @property
    def field(self) -> str | None:
        """The part that the first fault names, or else the first one in the diff."""
        named = self.first_fault.field if self.first_fault else None
        return named or next((change.path for change in self.diff.changes), None)


def status_of(run: Run) -> Status:
    """Checkers say no and steps are retried in a healthy harness. A result that fails to verify
    in the end is a fault, though."""
    diagnosis = run.diagnosis
    if not diagnosis.detected:
        return "unusual" if run.findings else "healthy"
    if diagnosis.recovered:
        return "recovered"
    if diagnosis.channel != "verdict":
        return "fault"
    verdicts = [call.rejected for call in run.trace.of_layer("verify") if call.rejected is not None]
    return "fault" if verdicts and verdicts[-1] else "refused"


def report_on(case: int, given: CaseRun, against: Against | None) -> tuple[CaseReport, Run]:
    """The report, and the run with any difference from the good runs among its findings."""
    run = given.run
    divergences = against.divergences if against else []
    if divergences:
        run = with_findings(run, without_repeats(each.finding for each in divergences))
    status, diagnosis, diff = status_of(run), run.diagnosis, _NO_DIFF
    if diagnosis.detected:
        blamed = diagnosis.step, diagnosis.call
        call = next((c for c in run.trace if (c.step, c.index) == blamed), None)
        from_good = next((parts for f, parts in divergences if (f.step, f.call) == blamed), [])
        diff = (
            Diff("a good run", first_changes(from_good), tuple(from_good))
            if from_good
            else _own_diff(run.findings[0], call)
        )
    elif status == "healthy" and (reason := _why_unjudged(given, against)):
        status, diagnosis = "cannot_judge", Diagnosis(None, message=f"cannot judge: {reason}")
    report = CaseReport(case, given.label, status, diagnosis, run.findings, given.tool_calls, diff)
    return replace(report, question=question_of(run), agents=agents_of(run)), run


def _why_unjudged(given: CaseRun, against: Against | None) -> str | None:
    if given.unknown:
        return f"it has parts of unknown shape: {counted_names(Counter(given.unknown))}"
    if not given.has_content:
        return "; ".join(filter(None, ["no content was recorded", given.content_hint]))
    return against.unjudged if against else None


def _own_diff(fault: Finding, call: Call | None) -> Diff:
    """With no good run: against the replay, the step's own input, or what the check wanted."""
    if call is None or fault.channel not in ("contract", "relation", "replay"):
        return _NO_DIFF
    path = fault.field or "$"
    if fault.channel == "replay" and fault.expected is not None and fault.actual is not None:
        return Diff(f"the {fault.rule}", (FieldChange(path, fault.expected, fault.actual),))
    output, given = to_plain(call.output), to_plain(call.args[-1:])
    rewrites = call.layer in ("prompt", "context") and given and _alike(given[0], output)
    if rewrites and (changes := first_changes(differences(given[0], output))):
        return Diff("the step's input", changes)
    kind = "run check" if fault.whole_run else fault.channel
    wanted = f"passes {kind} {fault.check}" if fault.check else "passes the check"
    path, part = nearest_part(output, path)
    return Diff("the check", (FieldChange(path, wanted, brief(part, CHANGE_WIDTH)),))


def _alike(given: Any, output: Any) -> bool:
    """Lists of the same sort of item, as on both sides of a trimmer."""
    if not (isinstance(given, list) and isinstance(output, list)):
        return False
    return all(type(old) is type(new) for old, new in zip(given[:1], output[:1], strict=False))


def nearest_part(value: Any, written_path: str) -> tuple[str, Any]:
    """The part that a finding names, or else the innermost one on the way to it."""
    path = parse_path(written_path)
    # Learned rules address a list of messages as they would a request that holds it.
    if isinstance(value, list) and path[:1] == ("messages",):
        path = path[1:]
    for length in range(len(path), 0, -1):
        with suppress(LookupError):
            return format_path(path[:length]), part_at(value, path[:length])
    return "$", value
