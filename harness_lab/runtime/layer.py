"""`hl.layer`: declares a function as a step."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeVar, cast

from harness_lab.checks.settings import compile_settings
from harness_lab.core.errors import UsageError
from harness_lab.core.records.check import name_of
from harness_lab.core.records.step import Body, Step
from harness_lab.runtime.scope import current_scope, outside_runs

F = TypeVar("F", bound=Callable[..., Any])

# The layer of every step declared in this process, so that a misspelt name can be told from a
# step that no case reaches.
declared_layers: dict[str, str] = {}
declared_steps: dict[str, Step] = {}

_STEP_ATTRIBUTE = "__harness_lab_step__"


def layer(
    layer: str,
    /,
    *,
    step: str | None = None,
    contract: Any = None,
    relation: Any = None,
    reference: Callable[..., Any] | None = None,
    pure: bool = False,
    rejects: Callable[[Any], Any] | None = None,
    canaries: Iterable[tuple[Any, ...]] | None = None,
    raises: type[BaseException] | Iterable[type[BaseException]] | None = None,
    timeout: float | None = None,
    costly: bool = False,
) -> Callable[[F], F]:
    """Declares a function as a step of `layer`. Outside a run it stays a plain call.

    step: the name that keys baselines and learned checks. Default: the function's name.
    contract: a type, a JSON Schema (dict or path), a predicate `f(output)`, or a list of these.
    relation: `f(output, *args, **kwargs)` over the inputs as they were on entry, or a list.
    reference: an independent implementation with the same signature, trusted by step replay.
    pure: the step may be run again. A step that is not pure is never re-run.
    rejects: for a checker, `f(output)` is true when it said no.
    canaries: for a checker, argument tuples that it must reject.
    raises: exception types that are control flow, not crashes.
    timeout: seconds after which the step counts as hung.
    costly: the step has no effects and is worth sparing, as a model is. A trial then reuses the
        clean run's output for a call with the same input.
    """
    if not isinstance(layer, str) or not layer:
        raise UsageError('hl.layer takes the name of a layer, as in @hl.layer("tool")')
    settings = compile_settings(
        {
            "contract": contract,
            "relation": relation,
            "reference": reference,
            "pure": pure,
            "rejects": rejects,
            "canaries": canaries,
            "raises": raises,
            "timeout": timeout,
            "costly": costly,
        }
    )

    def declare(function: F) -> F:
        if isinstance(function, staticmethod | classmethod):
            return cast(F, type(function)(declare(function.__func__)))
        name = step or name_of(function)
        return cast(F, boundary(Step(layer, name, function, _is_async(function), **settings)))

    return declare


def boundary(step: Step) -> Body:
    """The function that stands in for the step's body."""
    body, get_scope = step.body, current_scope.get

    def call(*args: Any, **kwargs: Any) -> Any:
        scope = get_scope()
        if scope is None:
            if not outside_runs:
                return body(*args, **kwargs)
            scope = outside_runs[-1]
        return scope.cross(step, args, kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        scope = get_scope()
        if scope is None:
            if not outside_runs:
                return await body(*args, **kwargs)
            scope = outside_runs[-1]
        return await scope.cross_async(step, args, kwargs)

    wrapper = wraps(body)(call_async if step.is_async else call)
    setattr(wrapper, _STEP_ATTRIBUTE, step)
    declared_layers[step.name] = step.layer
    declared_steps[step.name] = step
    return wrapper


def step_behind(function: Any) -> Step | None:
    """The step that `function` is the boundary of, if it is one."""
    step: Step | None = getattr(function, _STEP_ATTRIBUTE, None)
    return step if step and getattr(function, "__wrapped__", None) is step.body else None


def _is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )
