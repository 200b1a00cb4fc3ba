"""A place in an agent where a step is called."""

from collections.abc import Awaitable, Callable
from dataclasses import InitVar, dataclass, replace
from functools import partial
from inspect import isawaitable
from typing import Any

from harness_lab.adapters.attached.flow import within
from harness_lab.adapters.attached.ongoing import current, during
from harness_lab.adapters.attached.views import PLAIN, Lens
from harness_lab.core.records.check import Check
from harness_lab.core.records.step import Step
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.describe import describe_error
from harness_lab.recorder.streams import Gathered
from harness_lab.runtime.recorder import Violation
from harness_lab.runtime.scope import current_scope

Work = Callable[..., Any]


@dataclass
class Refusal:
    """How a step sees a no that takes the form of an exception, or of a jump to the end.

    `refused` is its one part, so that an operator can turn the no into a yes and nothing else.
    """

    refused: bool
    outcome: InitVar[Any]

    def __post_init__(self, outcome: Any) -> None:
        self.native = outcome

    def __repr__(self) -> str:
        said = describe_error(self.native) if isinstance(self.native, Exception) else self.native
        return f"{'refused' if self.refused else 'overruled'}: {said}"


@dataclass(frozen=True, slots=True)
class Site:
    """A place in a framework's agent at which a step is called.

    `step` is None where the user's function is a step already.

    sees, shows: how the step views its positional arguments, and its output.
    refuses, is_refusal: the exceptions by which a checker says no, and the outputs.
    if_passed: what such a checker returns for its arguments when it lets them through.
    tolerated: checks whose failure is recorded but does not stop the step, because the framework
        has its own remedy, such as asking the model again.
    """

    step: Step | None
    sees: Lens = PLAIN
    shows: Lens = PLAIN
    refuses: tuple[type[Exception], ...] = ()
    is_refusal: Callable[[Any], bool] = lambda _: False
    if_passed: Work = lambda *_: None
    tolerated: tuple[Check, ...] = ()

    def asking(self, model: Any, parts: Any, changed: object) -> "Site":
        """Where a fault `changed` the request's parts, the clean run's output is no answer."""
        if self.step is None:
            return self
        names = (getattr(model, name, None) for name in ("model", "model_name", "model_id"))
        sent_with = type(model).__name__, [name for name in names if isinstance(name, str)], parts
        return replace(self, step=replace(self.step, reusable=not changed, sent_with=sent_with))

    def call(self, work: Work, /, *args: Any, **kwargs: Any) -> Any:
        scope = current_scope.get()
        if scope is None or self.step is None:
            return _unrecorded(work(*args, **kwargs))
        passage = _Passage(self, work, args)
        try:
            output = scope.cross(passage.step(self.step, False), passage.views, kwargs)
        except Violation as violation:
            output = passage.despite(violation)
        return passage.native_of(output)

    async def call_async(self, work: Work, /, *args: Any, **kwargs: Any) -> Any:
        """`work` may be sync or async."""
        scope = current_scope.get()
        if scope is None or self.step is None:
            return _unrecorded(await settled(work(*args, **kwargs)))
        passage = _Passage(self, work, args)
        try:
            output = await scope.cross_async(passage.step(self.step, True), passage.views, kwargs)
        except Violation as violation:
            output = passage.despite(violation)
        return passage.native_of(output)


async def settled(result: Any | Awaitable[Any]) -> Any:
    return await result if isawaitable(result) else result


def _unrecorded(result: Any) -> Any:
    return result.stream if type(result) is Gathered else result


class _Passage:
    """One call. Its step's body holds what the framework passed in, so replay can run it again."""

    def __init__(self, site: Site, work: Work, args: tuple[Any, ...]) -> None:
        self._site, self._work, self._args = site, work, args
        self._run = current()
        self._produced: list[tuple[Any, Any]] = []
        self._objected_to: list[Any] = []
        self._flows = False
        self.views = tuple(map(site.sees.show, args))

    def step(self, declared: Step, is_async: bool) -> Step:
        def body(*views: Any, **kwargs: Any) -> Any:
            with during(self._run):
                try:
                    return self._shown(self._work(*self._natives(views), **kwargs))
                except self._site.refuses as error:
                    return self._shown(Refusal(True, error))

        async def async_body(*views: Any, **kwargs: Any) -> Any:
            with during(self._run):
                try:
                    return self._shown(await settled(self._work(*self._natives(views), **kwargs)))
                except self._site.refuses as error:
                    return self._shown(Refusal(True, error))

        # One origin for both bodies: a step may be called sync and async in one run.
        vars(async_body)["__wrapped__"] = body
        checks = (*declared.checks, *map(self._noting, self._site.tolerated))
        chosen = async_body if is_async else body
        return replace(declared, body=chosen, is_async=is_async, checks=checks)

    def _natives(self, views: tuple[Any, ...]) -> list[Any]:
        """Replay and canaries bring arguments of their own."""
        restore = self._site.sees.restore
        return [
            native if view is shown else restore(view, native)
            for view, shown, native in zip(views, self.views, self._args, strict=True)
        ]

    def _shown(self, native: Any) -> Any:
        if type(native) is Gathered:
            self._flows = True
            return Gathered(native.stream, partial(self._shown_whole, native.gather))
        if self._site.is_refusal(native):
            native = Refusal(True, native)
        view = native if isinstance(native, Refusal) else self._site.shows.show(native)
        self._produced.append((view, native))
        return view

    def _shown_whole(self, gather: Work, items: list[Any]) -> Any:
        with during(self._run):
            return self._shown(gather(items))

    def _noting(self, check: Check) -> Check:
        def objection(output: Any, call: Call, trace: Trace) -> str | None:
            if (reason := check.objection(output, call, trace)) is not None:
                self._objected_to.append(output)
            return reason

        return Check(check.channel, check.rule, objection)

    def despite(self, violation: Violation) -> Any:
        if not self._objected_to:
            raise violation
        return self._objected_to[0]

    def native_of(self, output: Any) -> Any:
        if self._flows:
            return within(self._run, output, self.despite)
        if isinstance(output, Refusal):
            if not output.refused:
                return self._site.if_passed(*self._args)
            if isinstance(output.native, Exception):
                raise output.native
            return output.native
        view, native = self._produced[0] if self._produced else (None, None)
        if output is view:
            return native
        if isinstance(native, Refusal):
            # Forced to pass. What it was made to return is the clean run's, not this run's.
            return None if output is None else self._site.if_passed(*self._args)
        return self._site.shows.restore(output, native)
