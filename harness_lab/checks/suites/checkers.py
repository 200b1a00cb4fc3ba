"""The stock checks of the guardrail and verify layers."""

from typing import Any

from harness_lab.checks.verdicts import verdict_of
from harness_lab.core.values.describe import brief


def is_verdict(answer: Any) -> bool | str:
    """A checker answers as a predicate does."""
    # A string is a reason to refuse, so "ok" would mean the opposite of what it says.
    is_one = isinstance(answer, bool) or (isinstance(answer, str) and verdict_of(answer) != "pass")
    return is_one or f"expected True, False or a reason to refuse, got {brief(answer)}"
