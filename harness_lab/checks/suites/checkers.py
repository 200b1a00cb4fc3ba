"""The stock checks of the guardrail and verify layers."""

from typing import Any

from harness_lab.checks.stock import as_note
from harness_lab.checks.verdicts import verdict_of
from harness_lab.core.values.describe import brief


def is_verdict(answer: Any) -> bool | str:
    """A checker answers as a predicate does."""
    if not isinstance(answer, bool | str):
        return f"expected True, False or a reason to refuse, got {brief(answer)}"
    if isinstance(answer, str) and verdict_of(answer) == "pass":
        return as_note(f"any text is a reason to refuse, also {brief(answer)}; return True to pass")
    return True
