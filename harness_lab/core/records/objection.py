"""Why a check failed, as data that is also its own sentence."""

from typing import Any, Literal, Self

from harness_lab.core.values.paths import Path, format_path
from harness_lab.recorder.secrets.names import REDACTED, is_credential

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
