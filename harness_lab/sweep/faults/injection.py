"""Puts one fault in place of a step's body, through the runtime's hook."""

from collections.abc import AsyncIterator, Generator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import isasyncgenfunction, isawaitable, isgeneratorfunction
from types import GeneratorType
from typing import Any

from harness_lab.core.records.step import Body, Step
from harness_lab.core.values.paths import Path
from harness_lab.core.values.snapshot import Snapshot, copy_of
from harness_lab.recorder.streams import STREAM_TYPES, collected
from harness_lab.runtime.scope import Args, Kwargs
from harness_lab.sweep.faults.code.source import Mutant
from harness_lab.sweep.faults.damage import (
    Damage,
    FixedField,
    GrowingDamage,
    Search,
    apply_operator,
)
from harness_lab.sweep.faults.model import FaultContext, Operator


@dataclass(frozen=True, slots=True)
class InjectionPoint:
    """One fault to try. With a `call` it is transient; without, persistent."""

    layer: str
    step: str
    operator: Operator
    seed: int
    call: int | None = None
    path: Path | None = None
    magnitude: float | None = None
    fixed_field: FixedField | None = None
    foreign: Sequence[Snapshot] = field(default=(), compare=False, repr=False)
    mutant: Mutant | None = None
    _search: Search = field(default_factory=Search, init=False, compare=False, repr=False)
    _history: GrowingDamage = field(
        default_factory=GrowingDamage, init=False, compare=False, repr=False
    )

    @property
    def persistence(self) -> str:
        return "persistent" if self.call is None else "transient"

    def damage(self, output: Any, context: FaultContext) -> Damage | None:
        operator, aim = self.operator, self.fixed_field or self.path
        depends_on_call = operator.depends_on_call
        if context.step.shares_values and type(output) is list:
            habit = None if depends_on_call else self.fixed_field
            return self._history.damage(operator, output, context, aim, habit)
        if aim is not None and type(output) is str and not depends_on_call:
            return self._search.damage_text(operator, output, context, aim)
        if aim is not None or depends_on_call:
            return apply_operator(operator, output, context, aim)
        return self._search.damage(operator, output, context)


def _as_items(damaged: Any) -> list[Any]:
    """What an operator puts in place of the whole list is the stream's only item."""
    return damaged if isinstance(damaged, list) else [damaged]


class Injection:
    """The hook for one trial, and the bench's record of what the fault did."""

    __slots__ = ("_earlier", "_samples", "error", "hits", "point", "reached")

    def __init__(self, point: InjectionPoint, samples: Sequence[Snapshot] = ()) -> None:
        self.point = point
        self.reached = False
        # The calls of the run whose output was changed, with the part that was.
        self.hits: list[tuple[int, Path]] = []
        # An exception from the operator itself, which is not the harness's failure.
        self.error: Exception | None = None
        self._samples = samples
        self._earlier: list[Snapshot] = []

    def __call__(self, step: Step, index: int | None) -> Body:
        point = self.point
        if step.name != point.step:
            return step.body
        if point.call not in (None, index) and not point.operator.remembers:
            return step.body
        return partial(self._async_body if step.is_async else self._body, step, index)

    def _body(self, step: Step, index: int | None, /, *args: Any, **kwargs: Any) -> Any:
        if not self._skips_body(index):
            inputs = self._on_entry(args, kwargs)
            if self._repeats_body(index):
                step.body(*args, **kwargs)
            return self._damaged(step, index, *inputs, step.body(*args, **kwargs))
        # A generator fails when it is read, not when it is called.
        if isgeneratorfunction(step.body):
            return self._stream(step, index, args, kwargs, None)
        if isasyncgenfunction(step.body):
            return self._async_stream(step, index, args, kwargs, None)
        return self._apply_fault(step, index, args, kwargs, None)

    def _damaged(
        self, step: Step, index: int | None, args: Args, kwargs: Kwargs, output: Any
    ) -> Any:
        if type(output) not in STREAM_TYPES:
            return self._apply_fault(step, index, args, kwargs, output)
        damaged = self._stream if type(output) is GeneratorType else self._async_stream
        return damaged(step, index, args, kwargs, output)

    def _stream(
        self, step: Step, index: int | None, args: Args, kwargs: Kwargs, stream: Any
    ) -> Generator[Any, Any, Any]:
        """An operator works on the list of a stream's items, so it reads them all first."""
        items, returned = [], None
        while stream is not None:
            try:
                items.append(copy_of(next(stream)))
            except StopIteration as end:
                stream, returned = None, end.value
        for item in _as_items(self._apply_fault(step, index, args, kwargs, items)):  # noqa: UP028
            yield item
        return returned

    async def _async_stream(
        self, step: Step, index: int | None, args: Args, kwargs: Kwargs, stream: Any
    ) -> AsyncIterator[Any]:
        items = None if stream is None else await collected(stream)
        damaged = self._apply_fault(replace(step, is_async=True), index, args, kwargs, items)
        for item in _as_items(await damaged if isawaitable(damaged) else damaged):
            yield item

    async def _async_body(self, step: Step, index: int | None, /, *args: Any, **kwargs: Any) -> Any:
        if not self._skips_body(index):
            inputs = self._on_entry(args, kwargs)
            if self._repeats_body(index):
                await step.body(*args, **kwargs)
            return self._damaged(step, index, *inputs, await step.body(*args, **kwargs))
        instead = self._apply_fault(step, index, args, kwargs, None)
        return await instead if isawaitable(instead) else instead

    def _on_entry(self, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
        return copy_of((args, kwargs)) if self.point.operator.reads_input else (args, kwargs)

    def _repeats_body(self, index: int | None) -> bool:
        """The hit is noted first, since the second run of the body may raise."""
        if not self.point.operator.repeats_body or self.point.call not in (None, index):
            return False
        self.reached |= index is not None
        self._note_hit(index, ())
        return True

    def _skips_body(self, index: int | None) -> bool:
        return self.point.operator.skips_body and self.point.call in (None, index)

    def _apply_fault(
        self, step: Step, index: int | None, args: Args, kwargs: Kwargs, output: Any
    ) -> Any:
        point, operator = self.point, self.point.operator
        earlier = tuple(self._earlier)
        if operator.remembers:
            self._earlier.append(Snapshot(output))
        if point.call not in (None, index):
            return output
        self.reached |= index is not None
        context = FaultContext(
            step, point.seed, args, kwargs, earlier, self._samples, point.magnitude, point.foreign
        )
        if operator.skips_body:
            self._note_hit(index, ())
            return operator.damage(None, context)
        try:
            damage = point.damage(output, context)
        except Exception as error:
            self.error = error
            return output
        if damage is None:
            return output
        self._note_hit(index, damage.path)
        return damage.value

    def _note_hit(self, index: int | None, path: Path) -> None:
        if index is not None:
            self.hits.append((index, path))
