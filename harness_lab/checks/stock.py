"""The form of a stock check: one object that fits `contract=` and `relation=` alike."""

import inspect
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from harness_lab.chat.history import History
from harness_lab.core.records.check import Check
from harness_lab.core.records.finding import Objection
from harness_lab.core.records.trace import Call, Trace, calls_around
from harness_lab.core.values.describe import brief
from harness_lab.core.values.paths import Path
from harness_lab.core.values.snapshot import Shared

F = TypeVar("F", bound=Callable[..., Any])
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class CallInputs:
    """What a call had to work from. Nothing is copied until a check asks for it."""

    __slots__ = ("_arguments", "_call", "_trace")

    def __init__(
        self, call: Call | None, trace: Trace | None, arguments: Arguments | None = None
    ) -> None:
        self._call = call
        self._trace = trace
        self._arguments = arguments

    @property
    def arguments(self) -> Arguments:
        if self._arguments is None:
            self._arguments = self._call.inputs.read() if self._call else ((), {})
        return self._arguments

    @property
    def values(self) -> list[Any]:
        """Keywords also count as one request, as in `create(system=..., messages=...)`."""
        args, kwargs = self.arguments
        return [*args, *kwargs.values(), kwargs] if kwargs else list(args)

    @property
    def by_name(self) -> dict[str, Any]:
        """By parameter name where the step's signature is known, else by position."""
        args, kwargs = self.arguments
        try:
            return dict(inspect.signature(self._call.spec.body).bind(*args, **kwargs).arguments)  # type: ignore[union-attr]
        except (AttributeError, TypeError, ValueError):
            return {**{str(position): arg for position, arg in enumerate(args)}, **kwargs}

    @property
    def nested(self) -> list[Call]:
        """The steps that this call made and that returned, latest first."""
        calls = reversed(
            calls_around(self._call, self._trace) if self._call and self._trace else ()
        )
        return [call for call in calls if call.parent is self._call and call.succeeded]

    @property
    def received(self) -> list[Any]:
        """What nested steps returned, latest first, and then the inputs."""
        return [call.output for call in self.nested] + self.values


Judge = Callable[[Any, CallInputs], str | None]


@dataclass(frozen=True, repr=False)
class StockCheck(Check):
    """Can also be called as a predicate, `check(output, *inputs)`: True, or a reason string."""

    judge: Judge
    description: str | None = None

    def __post_init__(self) -> None:
        # `help` and `inspect.getdoc` read these, and would otherwise show the class.
        vars(self).update(__doc__=self.description, __name__=self.rule)

    def __call__(self, output: Any, /, *args: Any, **kwargs: Any) -> bool | str:
        return self.judge(output, CallInputs(None, None, (args, kwargs))) or True

    def __repr__(self) -> str:
        return f"<check {self.rule}>"


def on_output(judge: Callable[[Any], str | None]) -> StockCheck:
    """`judge(output)` gives a reason, or None to pass."""
    return StockCheck(
        "contract",
        judge.__name__,
        lambda output, call, trace: judge(output),
        lambda output, inputs: judge(output),
        inspect.getdoc(judge),
    )


def on_output_and_inputs(judge: Judge) -> StockCheck:
    """`judge(output, inputs)` finds what it needs among the step's arguments, as on entry."""
    return StockCheck(
        "relation",
        judge.__name__,
        lambda output, call, trace: judge(output, CallInputs(call, trace)),
        judge,
        inspect.getdoc(judge),
    )


def from_what_is_new(check: StockCheck) -> Check:
    """For a check that passes two lists joined if it passes each, as on a growing history."""

    def objection(output: Any, call: Call, trace: Trace) -> str | None:
        if type(call.result) is not Shared or type(output) is not list:
            return check.objection(output, call, trace)
        # The lengths at which this conversation has passed, in rising order.
        passed = History.of(output).note(objection, lambda: [0])
        at = bisect_right(passed, len(output))
        if (start := passed[at - 1]) and start == len(output):
            return None
        # A reason gives positions in the whole list.
        is_sound = start and check.objection(output[start:], call, trace) is None
        reason = None if is_sound else check.objection(output, call, trace)
        if reason is None:
            passed.insert(at, len(output))
        return reason

    return Check(check.channel, check.rule, objection)


def reported_as(rule: str) -> Callable[[StockCheck], StockCheck]:
    """Gives a suite's variant of a stock check that check's name in findings."""
    return lambda variant: replace(variant, rule=rule)


def as_note(reason: str) -> Objection:
    """The reason as one that is listed, and is no fault: a phrase alone proves nothing."""
    return Objection.reworded(reason, reason, severity="unusual")


def only_noted(check: StockCheck) -> StockCheck:
    """For a check that goes by a phrase, where the user has not asked for it."""

    def judge(output: Any, inputs: CallInputs) -> str | None:
        reason = check.judge(output, inputs)
        return reason and as_note(reason)

    return replace(on_output_and_inputs(judge), rule=check.rule)


def reason_in(answer: bool | str) -> str | None:
    """A stock check's answer as a judge gives it: the reason, or None to pass."""
    return answer if isinstance(answer, str) else None


def mismatch(path: Path, expected: str, value: Any) -> Objection:
    """The objection that the part at `path` is `value`, where `expected` belongs."""
    actual = brief(value)
    return Objection.at(
        path, f"expected {expected}, got {actual}", expected=expected, actual=actual
    )


def wrong_output(expected: str, output: Any) -> Objection:
    """As `mismatch`, for an output that is wrong as a whole."""
    actual = brief(output)
    return Objection(f"expected {expected}, got {actual}", expected=expected, actual=actual)


def needs_arguments(make: F) -> F:
    """Marks a function that makes a check. Taken for a predicate, it would pass everything."""
    vars(make)["makes_a_check"] = True
    return make
