"""Operators that leave every value well formed: in another order, of another case, or twice."""

from inspect import isasyncgenfunction, isgeneratorfunction
from typing import Any, TypeVar

from harness_lab.chat.messages import is_message_list
from harness_lab.core.records.step import Body, Step
from harness_lab.core.values.compare import same
from harness_lab.sweep.faults.model import Example, FaultContext, Operator
from harness_lab.sweep.faults.shapes import has_shape_of, opened, through_json

B = TypeVar("B", bound=Body)

_RECORDED_ATTRIBUTE = "__harness_lab_recorded__"


def recorded(body: B) -> B:
    """Marks a body that only plays a recording, and so has no effect to repeat."""
    setattr(body, _RECORDED_ATTRIBUTE, True)
    return body


def is_recorded(step: Step) -> bool:
    return hasattr(step.body, _RECORDED_ATTRIBUTE)


def _may_have_effects(step: Step) -> bool:
    if step.layer != "tool" or step.pure or step.stand_in or step.costly:
        return False
    streams = isgeneratorfunction(step.body) or isasyncgenfunction(step.body)
    return not streams and not is_recorded(step)


def _has_rows(part: Any) -> bool:
    rows = opened(part)
    if type(rows) is not list or len(rows) < 2:
        return False
    return len(set(map(type, rows))) == 1 and not is_message_list(rows)


def _reorder(rows: list[Any], context: FaultContext) -> list[Any]:
    """Reversed, as by a sort in the wrong direction, or shuffled, as by no sort."""
    orders = [rows[::-1], context.rng.sample(rows, len(rows))]
    context.rng.shuffle(orders)
    return next((o for o in (*orders, rows[1:] + rows[:1]) if not same(o, rows)), rows)


def _other_cases_output(output: Any, context: FaultContext) -> Any:
    start = context.seed % len(context.foreign) if context.foreign else 0
    others = (each.restore() for each in (*context.foreign[start:], *context.foreign[:start]))
    return next((o for o in others if has_shape_of(output, o) and not same(output, o)), output)


OPERATORS = (
    Operator(
        "reorder_rows",
        "corrupt",
        through_json(_reorder),
        "Reverses or shuffles a list",
        _has_rows,
        # The lists in a tool's schema have no order.
        lambda step: not (step.stand_in and step.layer == "prompt"),
        example=Example(["best", "good", "poor"]),
    ),
    Operator(
        "other_cases_output",
        "corrupt",
        _other_cases_output,
        "Returns what the step returned for another case",
        example=Example({"locker": 412}, foreign=({"locker": 87},)),
        whole=True,
        borrows=True,
    ),
    Operator(
        "double_effect",
        "corrupt",
        lambda output, _: output,
        "Runs a tool twice for one call, and returns the second result",
        fits_step=_may_have_effects,
        family="tool",
        example=Example({"charges": 1}, repeated={"charges": 2}),
        whole=True,
        repeats_body=True,
        scored_when_run=True,
    ),
)
