"""The one shape in which these harnesses' checkers answer."""

from collections.abc import Iterable
from typing import Any

from harness_lab.core.values.describe import brief

Verdict = dict[str, Any]


def verdict_on(problems: Iterable[str | None]) -> Verdict:
    found = [problem for problem in problems if problem]
    return {"ok": not found, "problems": found}


def reasons_in(verdict: Verdict) -> str:
    return "; ".join(verdict["problems"])


def says_no(verdict: Verdict) -> bool:
    return not verdict["ok"]


def is_verdict(verdict: Any) -> bool | str:
    """A no comes with reasons, and a yes with none."""
    problems = verdict.get("problems") if isinstance(verdict, dict) else None
    if not isinstance(problems, list) or not all(p and isinstance(p, str) for p in problems):
        return f"expected a verdict with a list of problems, got {brief(verdict)}"
    return verdict.get("ok") is (not problems) or f"ok and problems disagree: {brief(verdict)}"


# The keywords of `hl.layer` for a step that answers with a verdict.
CHECKER: dict[str, Any] = {"contract": is_verdict, "rejects": says_no, "pure": True}
