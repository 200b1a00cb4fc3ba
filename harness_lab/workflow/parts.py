"""What a workflow is declared from: transitions, tools, and the answers of its checkers."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any

from harness_lab.checks.rules.schema import Schema
from harness_lab.core.values.describe import brief
from harness_lab.workflow.conditions import Context


@dataclass(frozen=True, slots=True)
class Transition:
    """Of a state's transitions, the first whose condition holds is taken.

    condition: data, or `f(context)`. None always holds.
    action: `{"set": {...}}`, or `{"tool": NAME, "arguments": {...}, "into": FIELD}`.
    """

    state: str
    next: str
    _: KW_ONLY
    condition: Mapping[str, Any] | Callable[[Context], bool] | None = None
    action: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Tool:
    """A function that a state may call.

    parameters: the JSON Schema of the keyword arguments of `function`.
    returns: the JSON Schema of its result.
    undo: takes the same arguments and reverses the call. It is also run for a call that failed
        or was interrupted, so it must be harmless if the call had no effect.
    """

    name: str
    function: Callable[..., Any]
    parameters: dict[str, Any]
    _: KW_ONLY
    returns: dict[str, Any] | None = None
    undo: Callable[..., Any] | None = None
    description: str = ""


def compiled(schema: Any) -> Schema:
    """Compiling costs a hundred times what validating does, and workflows are built often."""
    return _compiled(json.dumps(schema))


@lru_cache(maxsize=256)
def _compiled(text: str) -> Schema:
    return Schema(json.loads(text))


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
