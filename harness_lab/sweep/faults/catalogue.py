"""Every operator by name: ours, and those that users add."""

import inspect
import re
from collections.abc import Callable, Iterable
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.records.check import name_of, require_plain_function
from harness_lab.core.values.describe import brief
from harness_lab.core.values.snapshot import copy_of
from harness_lab.sweep.faults import (
    checkers,
    corrupt,
    crash,
    malformed,
    mcp,
    messages,
    missing,
    plausible,
    requests,
    texts,
    wire,
)
from harness_lab.sweep.faults.code import kinds
from harness_lab.sweep.faults.model import (
    CODE,
    FAULT_CLASSES,
    USERS_OWN,
    Example,
    FaultContext,
    Operator,
)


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


F = TypeVar("F", bound=Callable[..., Any])

_MODULES = (
    crash,
    missing,
    malformed,
    corrupt,
    messages,
    checkers,
    wire,
    mcp,
    texts,
    plausible,
    requests,
)
_BUILT_IN = {op.name: op for module in _MODULES for op in module.OPERATORS}
_added: dict[str, Operator] = {}


def operators() -> dict[str, Operator]:
    """In the order of the fault classes. In each, ours come first."""
    everything = (_BUILT_IN | _added).values()
    return {op.name: op for op in sorted(everything, key=lambda op: FAULT_CLASSES.index(op.fault))}


def operator_named(name: str) -> Operator:
    found = _added.get(name) or _BUILT_IN.get(name) or kinds.OPERATORS.get(name)
    if found is None:
        raise unknown_name("fault", name, [*FAULT_CLASSES, CODE, *operators(), *kinds.OPERATORS])
    return found


def operators_for(name: str) -> list[Operator]:
    """The operators that a class, an operator's name or `all` stands for."""
    if name == "all" or name in FAULT_CLASSES:
        return [
            op for op in operators().values() if name in ("all", op.fault) and not op.by_request
        ]
    if name == CODE:
        return list(kinds.OPERATORS.values())
    return [operator_named(name)]


def asks_for_code(names: Iterable[str]) -> bool:
    """Whether any of these classes or operators changes the harness's code."""
    return any(op.fault == CODE for name in names for op in operators_for(name))


def operator(
    fault: str, /, *, acts_on: Any = object, name: str | None = None, example: Any = None
) -> Callable[[F], F]:
    """Adds `f(part)` or `f(part, rng)` to the catalogue, as an operator of class `fault`.

    It gets a copy of one part of a step's output and returns the damaged part. Returning the part
    as it was means that there is nothing to act on. An operator of class `crash` is `f()`, runs in
    place of the step's body, and raises.

    acts_on: which parts it gets: a type, a tuple of types, or a predicate. Default: any.
    name: default: the function's name.
    example: a healthy value for `harness-lab faults` to show it on.
    """
    if not isinstance(fault, str):
        raise UsageError('hl.operator takes a fault class, as in @hl.operator("corrupt")')
    if fault not in FAULT_CLASSES:
        raise unknown_name("fault class", fault, FAULT_CLASSES)

    def add(function: F) -> F:
        title = name or name_of(function)
        if title in (*_BUILT_IN, *kinds.OPERATORS, *FAULT_CLASSES, CODE, "all"):
            raise UsageError(f"the operator name {title!r} is taken; pick another with name=")
        if not re.fullmatch(r"[\w.-]+", title):
            raise UsageError(f"{title!r} cannot name an operator; give one word with name=")
        _added[title] = users_operator(title, fault, function, acts_on, example)
        return function

    return add
