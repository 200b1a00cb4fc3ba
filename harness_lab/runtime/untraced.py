"""The scope of calls that are no part of the harness's run: those of checks and canaries."""

from typing import Any

from harness_lab.checks.checkset import CheckSet
from harness_lab.core.records.step import Step
from harness_lab.runtime.scope import Args, BodyHook, Kwargs


class Untraced:
    """Steps really run, with the body that the hook gives them, and are not recorded."""

    __slots__ = ("_checks", "_hook", "used")

    def __init__(self, checks: CheckSet, hook: BodyHook | None) -> None:
        self._checks = checks
        self._hook = hook
        self.used = False

    def cross(self, declared: Step, args: Args, kwargs: Kwargs) -> Any:
        self.used = True
        step = self._checks.resolve(declared)
        body = step.body if self._hook is None else self._hook(step, None)
        return body(*args, **kwargs)

    async def cross_async(self, declared: Step, args: Args, kwargs: Kwargs) -> Any:
        return await self.cross(declared, args, kwargs)
