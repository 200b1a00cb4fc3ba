"""The form of a stock check: one object that fits `contract=` and `relation=` alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from harness_lab.checks.model import Check
from harness_lab.records.trace import Call, Trace

F = TypeVar("F", bound=Callable[..., Any])
Inputs = list[Any]


@dataclass(frozen=True, slots=True)
class StockCheck(Check):
    """Can also be called as a predicate, `check(output, *inputs)`: True, or a reason string."""

    judge: Callable[..., str | None]

    def __call__(self, output: Any, /, *args: Any, **kwargs: Any) -> bool | str:
        inputs = () if self.channel == "contract" else (inputs_of(args, kwargs),)
        return self.judge(output, *inputs) or True

    def __repr__(self) -> str:
        return f"<check {self.rule}>"


def on_output(judge: Callable[[Any], str | None]) -> StockCheck:
    """`judge(output)` gives a reason, or None to pass."""

    def objection(output: Any, call: Call, trace: Trace) -> str | None:
        return judge(output)

    return StockCheck("contract", judge.__name__, objection, judge)


def on_output_and_inputs(judge: Callable[[Any, Inputs], str | None]) -> StockCheck:
    """`judge(output, inputs)` finds what it needs among the step's arguments, as on entry."""

    def objection(output: Any, call: Call, trace: Trace) -> str | None:
        return judge(output, inputs_of(*call.inputs.restore()))

    return StockCheck("relation", judge.__name__, objection, judge)


def inputs_of(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Inputs:
    """Keywords also count as one request, as in `create(system=..., messages=...)`."""
    return [*args, kwargs, *kwargs.values()] if kwargs else list(args)


def needs_arguments(make: F) -> F:
    """Marks a function that makes a check. Taken for a predicate, it would pass everything."""
    vars(make)["makes_a_check"] = True
    return make
