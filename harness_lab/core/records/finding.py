"""What was noticed in a run: a check's objection, the finding made of it, and the diagnosis."""

from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Literal, Self

from harness_lab.core.values.paths import Path, format_path
from harness_lab.recorder.secrets.names import REDACTED, is_credential

Channel = Literal["traceback", "contract", "relation", "timeout", "verdict", "replay", "canary"]

STANDARD_LAYERS = ("prompt", "tool", "context", "guardrail", "verify", "model")


@dataclass(frozen=True, slots=True, eq=False)
class Diagnosis:
    """The first fault of a run. It equals the `Finding` that it was taken from.

    `detected` is None with nothing to judge by; `layer` is None when no culprit can be named.
    """

    detected: bool | None
    layer: str | None = None
    step: str | None = None
    call: int | None = None
    channel: Channel | None = None
    surfaced_in: str | None = None
    recovered: bool = False
    message: str = ""

    def to_dict(self) -> dict[str, Any]:
        """The fields by name, as JSON data."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Diagnosis) and diagnosis_fields(self) == diagnosis_fields(other)

    def __hash__(self) -> int:
        return hash(diagnosis_fields(self))


diagnosis_fields = attrgetter(*(field.name for field in fields(Diagnosis)))

NOTHING_NOTICED = Diagnosis(detected=False)


Severity = Literal["fault", "unusual"]


class Objection(str):
    """A check's reason. It is a string, since a predicate answers with True or a reason string.

    path: the part of the output that is wrong.
    expected, actual: short descriptions of that part, for people to read.
    rule: the kind of rule that objects, where one check applies several.
    suspects: other layers that could have caused it, where a recording cannot tell them apart.
    """

    path: Path | None
    expected: str | None
    actual: str | None
    rule: str | None
    suspects: tuple[str, ...]
    severity: Severity

    def __new__(
        cls,
        reason: str,
        *,
        path: Path | None = None,
        expected: str | None = None,
        actual: str | None = None,
        rule: str | None = None,
        suspects: tuple[str, ...] = (),
        severity: Severity = "fault",
    ) -> Self:
        if path and actual and actual[0] in "'\"" and is_credential(path[-1], actual[1:-1]):
            # Apart from its name, a short password could not be told from other text.
            for quote in "'\"":
                reason = reason.replace(f"{quote}{actual[1:-1]}{quote}", repr(REDACTED))
            actual = repr(REDACTED)
        self = super().__new__(cls, reason)
        self.path, self.expected, self.actual = path, expected, actual
        self.rule, self.suspects, self.severity = rule, suspects, severity
        return self

    @classmethod
    def at(cls, path: Path, reason: str, **details: Any) -> Self:
        """An objection to one part of the output. Its sentence begins with that part's address."""
        return cls(f"at {format_path(path)}: {reason}", path=path, **details)

    @classmethod
    def reworded(cls, reason: str, sentence: str, **changes: Any) -> Self:
        """A new sentence with the data of `reason`, which an f-string alone would lose."""
        details = vars(reason) if isinstance(reason, Objection) else {}
        return cls(sentence, **{**details, **changes})


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Finding(Diagnosis):
    """What a crash, a check, a checker's no, step replay or a comparison showed.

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
