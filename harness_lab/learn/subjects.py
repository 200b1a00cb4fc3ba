"""What rules are learned about: a step's output, or the calls of one tool that a model makes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness_lab.chat.messages import is_reply
from harness_lab.learn.columns import Column, lay_out
from harness_lab.learn.samples import Sample, StepSamples, groups_in
from harness_lab.rules.call_view import Chat
from harness_lab.rules.rule_set import Refusals

# Relations are looked for among this many addresses of a step, the outermost first.
_MOST_RELATED = 200


@dataclass(eq=False)
class Subject:
    step: StepSamples
    samples: list[Sample]
    tool: str | None = None

    @cached_property
    def output(self) -> Column:
        return lay_out("output", self.samples)

    @cached_property
    def input(self) -> Column:
        return lay_out("input", self.samples)

    @cached_property
    def groups(self) -> int:
        return groups_in(self.samples)

    @cached_property
    def outputs(self) -> list[Column]:
        return _related(self.output)

    @cached_property
    def inputs(self) -> list[Column]:
        return _related(self.input)[1:]

    @cached_property
    def is_chat(self) -> bool:
        return all(isinstance(sample.view.output, Chat) for sample in self.samples)

    @property
    def relays_a_chat(self) -> bool:
        return self.is_chat and not self.output.children

    @cached_property
    def is_reply(self) -> bool:
        """A model chose it, so nothing ties it to the input but habit."""
        outputs = (sample.view for sample in self.samples)
        return self.tool is not None or (
            self.step.layer == "model" and any(s.tool_calls or is_reply(s.output) for s in outputs)
        )


def _related(top: Column) -> list[Column]:
    usable = (c for c in top.walk() if not any(isinstance(v, Chat) for v in c.values))
    return [column for column in usable if not column.is_cargo][:_MOST_RELATED]


def subjects_of(step: StepSamples, refusals: Refusals) -> Iterator[Subject]:
    answers = [sample for sample in step.samples if not refusals.include(sample.view.output)]
    if answers:
        yield Subject(step, answers)
    by_tool: dict[str, list[Sample]] = defaultdict(list)
    for group, view in answers if step.layer == "model" else ():
        for tool in dict(view.tool_calls):
            by_tool[tool] += [Sample(group, call) for call in view.calls_of(tool)]
    yield from (Subject(step, samples, tool) for tool, samples in by_tool.items())


def _holder_name(column: Column) -> str:
    return column.parent.name if column.parent else ""


class Pools:
    """Fields of one name in one layer are judged together.

    A tool that was seldom called then borrows the variety that the others showed.
    """

    def __init__(self, owned: Iterable[tuple[str, Column]]) -> None:
        self._pools: dict[Column, list[Column]] = {}
        by_name: dict[object, list[Column]] = defaultdict(list)
        for layer, top in owned:
            for column in top.walk():
                keys = column.pattern[::-1]
                tail = keys[: keys.index(column.name) + 1] if column.name else column
                pool = self._pools[column] = by_name[layer, column.pattern[0], tail]
                pool.append(column)

    def of(self, column: Column) -> list[Column]:
        return self._pools[column]

    def values(
        self, column: Column, *kinds: type, same_holder: bool = False
    ) -> dict[int, list[Any]]:
        """`same_holder` tells `prices.economy` from `seats.economy`."""
        pooled: dict[int, list[Any]] = defaultdict(list)
        for member in self.of(column):
            if same_holder and _holder_name(member) != _holder_name(column):
                continue
            for group, values in member.by_group(*kinds).items():
                pooled[group] += values
        return pooled

    def texts(self, column: Column) -> dict[int, set[str]]:
        pooled: dict[int, set[str]] = defaultdict(set)
        for member in self.of(column):
            for group, texts in member.texts.items():
                pooled[group] |= texts
        return pooled

    def is_sensitive(self, column: Column) -> bool:
        return any(member.is_sensitive for member in self.of(column))
