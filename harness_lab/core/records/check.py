"""The one form that every check takes once it is declared."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness_lab.core.errors import UsageError
from harness_lab.core.records.finding import Channel
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call, FailedCheck, Trace
from harness_lab.core.values.describe import brief, describe_error


@dataclass(frozen=True, slots=True)
class Check:
    """An exit check. `objection(output, call, trace so far)` gives a reason, or None to pass."""

    channel: Channel
    rule: str
    objection: Callable[[Any, Call, Trace], str | None]
    # Whether it can also judge the items of a stream that was not read to its end.
    by_item: bool = field(default=False, kw_only=True)

    def failure(self, output: Any, call: Call, trace: Trace) -> FailedCheck | None:
        """None if the output passes. A check that raises has failed."""
        try:
            reason = self.objection(output, call, trace)
        except Exception as error:
            reason = f"raised {describe_error(error)}"
        return None if reason is None else FailedCheck(self.channel, self.rule, reason)


class Blame(NamedTuple):
    """A run check's answer when it can point at one call."""

    reason: str
    call: Call


@dataclass(frozen=True, slots=True)
class RunCheck:
    """A check on the finished run, with the layer that it holds responsible."""

    layer: str | None
    rule: str
    judge: Callable[[Run], Any]
    channel: Channel = "relation"
    # Steps that it names, so that a bench can refuse a misspelt one.
    named_steps: tuple[str, ...] = ()


def run_check(layer: str | None, /) -> Callable[[Callable[[Run], Any]], RunCheck]:
    """Makes `f(run)` a check for `checks=`. It answers as a predicate does, and blames `layer`."""
    if not (layer is None or isinstance(layer, str)):
        raise UsageError('run_check takes the layer to blame, as in @run_check("verify")')

    def declare(judge: Callable[[Run], Any]) -> RunCheck:
        require_plain_function(judge, "a run check")
        return RunCheck(layer, name_of(judge), judge)

    return declare


def objection_in(answer: Any) -> str | None:
    """Reads a predicate's answer: true passes; false or a reason string fails."""
    if answer is True:
        return None
    if isinstance(answer, str):
        return answer or "returned an empty reason"
    return None if answer else f"returned {brief(answer)}"


def name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def require_plain_function(function: Any, role: str) -> None:
    if getattr(function, "makes_a_check", False):
        name = name_of(function)
        raise UsageError(f"{name} makes a check; call it first, as in {name}(...)")
    if isinstance(function, RunCheck):
        raise UsageError(f"{function.rule} checks a whole run; pass it in checks=")
    # A coroutine or generator object is always true, so such a check could never fail.
    deferred = (
        inspect.iscoroutinefunction(function)
        or inspect.isgeneratorfunction(function)
        or inspect.isasyncgenfunction(function)
    )
    if deferred or not callable(function):
        raise UsageError(f"{role} must be a plain function, not {brief(function)}")
