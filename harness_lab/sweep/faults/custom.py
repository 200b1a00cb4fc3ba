"""Makes an operator of a user's function."""

import inspect
from collections.abc import Callable
from types import UnionType
from typing import Any, get_args, get_origin

from harness_lab.core.errors import UsageError
from harness_lab.core.records.check import require_plain_function
from harness_lab.core.values.describe import brief
from harness_lab.core.values.snapshot import copy_of
from harness_lab.sweep.faults.model import USERS_OWN, Example, FaultContext, Operator


def users_operator(
    name: str, fault: str, function: Callable[..., Any], acts_on: Any, example: Any
) -> Operator:
    require_plain_function(function, "an operator")
    crashes = fault == "crash"
    taken = _required_parameters(function)
    if taken not in ((0,) if crashes else (1, 2)):
        forms = "f(), which raises" if crashes else "f(part) or f(part, rng)"
        raise UsageError(f"operator {name!r} of class {fault} must be {forms}")

    def damage(part: Any, context: FaultContext) -> Any:
        return function(*(copy_of(part), context.rng)[:taken])

    return Operator(
        name,
        fault,
        damage,
        (inspect.getdoc(function) or "").partition("\n")[0].removesuffix("."),
        _as_predicate(acts_on),
        family=USERS_OWN,
        example=None if example is None and not crashes else Example(example),
        whole=crashes,
        skips_body=crashes,
    )


def _required_parameters(function: Callable[..., Any]) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)


def _as_predicate(acts_on: Any) -> Callable[[Any], bool]:
    if inspect.isroutine(acts_on):
        return lambda part: bool(acts_on(part))
    kinds = get_args(acts_on) if isinstance(acts_on, UnionType) else acts_on
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    if not all(isinstance(kind, type) and get_origin(kind) is None for kind in kinds):
        raise UsageError(
            f"acts_on takes plain types, such as list, or a predicate, not {brief(acts_on)}"
        )
    # To Python a boolean is an int, but nobody who asks for numbers means it.
    takes_booleans = bool in kinds or object in kinds
    return lambda part: takes_booleans if type(part) is bool else isinstance(part, kinds)
