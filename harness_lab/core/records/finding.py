"""One thing that was noticed in a run."""

from dataclasses import dataclass
from typing import Any

from harness_lab.core.records.diagnosis import Diagnosis
from harness_lab.core.records.objection import Objection, Severity
from harness_lab.core.values.paths import format_path


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Finding(Diagnosis):
    """What a crash, a check, a checker's no, a replay or a comparison showed.

    It has the fields of a `Diagnosis`, and these, each None where it is not known:

    severity: "fault", or "unusual" for what is only listed. `detected` is then False.
    turn: the model's reply that it belongs to, from 1.
    check: the name of the check that failed.
    rule: what objected: the check, or the kind of rule where one check applies several.
    field: the part of the step's output that is wrong, such as `$.rows[0].price`.
    expected, actual: short descriptions of that part.
    source: `file:line` of the user's line that raised, or else of the step's definition.
    suspects: other layers that could have caused it.
    whole_run: whether a check on the finished run inferred it.
    repeats: on how many later calls the same fault was still in the history.
    """

    severity: Severity = "fault"
    turn: int | None = None
    check: str | None = None
    rule: str | None = None
    field: str | None = None
    expected: str | None = None
    actual: str | None = None
    source: str | None = None
    suspects: tuple[str, ...] = ()
    whole_run: bool = False
    repeats: int = 0

    def to_dict(self) -> dict[str, Any]:
        """The fields by name, as JSON data."""
        return {**Diagnosis.to_dict(self), "suspects": list(self.suspects)}


def finding_from(reason: str, check: str, **known: Any) -> Finding:
    """The finding for a check's reason. Only an `Objection` says more than its sentence."""
    if not isinstance(reason, Objection):
        return Finding(True, check=check, rule=check, **known)
    return Finding(
        is_fault(reason),
        severity=reason.severity,
        check=check,
        rule=reason.rule or check,
        field=None if reason.path is None else format_path(reason.path),
        expected=reason.expected,
        actual=reason.actual,
        suspects=reason.suspects,
        **known,
    )


def is_fault(reason: str) -> bool:
    """Whether a check's reason counts, or is only to be listed."""
    return not isinstance(reason, Objection) or reason.severity == "fault"
