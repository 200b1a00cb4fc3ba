"""Runs an operator on a healthy value, to show what it does."""

from collections.abc import Awaitable
from functools import partial
from inspect import isawaitable
from typing import Any, NamedTuple

from harness_lab.core.records.step import Step
from harness_lab.core.values.describe import describe_error
from harness_lab.core.values.places import users_code
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.runtime.deadline import Overdue, await_with_deadline, call_with_deadline
from harness_lab.runtime.running import block_on
from harness_lab.sweep.faults.damage import apply_operator
from harness_lab.sweep.faults.model import FaultContext, Operator

_SEED = 123_456_789
_BLOCKING_SECONDS = 2.0
_AWAITING_SECONDS = 0.02


class Ending(NamedTuple):
    """In place of an output that never came."""

    how: str


class Demonstration(NamedTuple):
    before: Any
    after: Any


def on_its_example(operator: Operator) -> Demonstration | None:
    example = operator.example
    if example is None:
        return None
    step = Step("", "example", lambda: None, True, rejects=example.rejects)
    earlier = [Snapshot(output) for output in example.earlier]
    foreign = [Snapshot(output) for output in example.foreign]
    context = FaultContext(step, _SEED, example.args, {}, earlier, foreign=foreign)
    if operator.skips_body:
        return Demonstration(example.output, in_place_of_body(operator, context))
    if operator.repeats_body:
        return Demonstration(example.output, example.repeated)
    damage = users_code(
        lambda: apply_operator(operator, example.output, context),
        f"operator {operator.name!r} fails on its example",
    )
    return Demonstration(example.output, example.output if damage is None else damage.value)


def in_place_of_body(operator: Operator, context: FaultContext) -> Any:
    try:
        instead = partial(operator.damage, None, context)
        output = call_with_deadline(operator, _BLOCKING_SECONDS, instead)
        return _briefly_awaited(output) if isawaitable(output) else output
    except Overdue:
        return Ending("does not return")
    except Exception as error:
        return Ending(f"raises {describe_error(error)}")


def _briefly_awaited(work: Awaitable[Any]) -> Any:
    return block_on(await_with_deadline(work, _AWAITING_SECONDS, work))
