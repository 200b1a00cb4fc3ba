"""Which run, if any, the current code belongs to."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, Protocol

from harness_lab.core.records.step import Body, Step

Args = tuple[Any, ...]
Kwargs = dict[str, Any]

# The runtime's one hook. It gives the body to run for a call of a step; the index is that of the
# call, or None for the extra calls that replay and canaries make.
BodyHook = Callable[[Step, int | None], Body]


class Scope(Protocol):
    """Takes over the calls of steps."""

    def cross(self, declared: Step, args: Args, kwargs: Kwargs) -> Any: ...

    async def cross_async(self, declared: Step, args: Args, kwargs: Kwargs) -> Any: ...


current_scope: ContextVar[Scope | None] = ContextVar("harness_lab_scope", default=None)
# While a program is watched, the last of these takes the calls that are made outside any run.
outside_runs: list[Scope] = []


async def await_within(scope: Scope | None, work: Awaitable[Any]) -> Any:
    token = current_scope.set(scope)
    try:
        return await work
    finally:
        current_scope.reset(token)


def call_within(scope: Scope | None, function: Body, /, *args: Any, **kwargs: Any) -> Any:
    token = current_scope.set(scope)
    try:
        return function(*args, **kwargs)
    finally:
        current_scope.reset(token)
