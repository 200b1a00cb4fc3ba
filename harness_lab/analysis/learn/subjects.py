"""What rules are learned about: a step's output, or the calls of one tool that a model makes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from harness_lab.analysis.learn.columns import Column, lay_out
from harness_lab.analysis.learn.refusals import is_refusal
from harness_lab.analysis.learn.samples import StepSamples, tasks_in
from harness_lab.chat.messages import is_reply
from harness_lab.checks.rules.call_view import CallView, Chat
from harness_lab.checks.rules.kinds.text import Form, forms_in
from harness_lab.checks.rules.rule_set import Refusals
from harness_lab.checks.rules.selectors import LINES, opened

# Relations are looked for among this many addresses of a step, the outermost first.
_MOST_RELATED = 200


@dataclass(eq=False)
class Subject:
    """The healthy calls of one step, from which its rules are mined."""

    step: StepSamples
    samples: list[CallView]
    tool: str | None = None
    # Of a step that gives chats, the calls that gave none. No rule is fitted to them.
    empty: list[CallView] = field(default_factory=list)

    @cached_property
    def output(self) -> Column:
        return lay_out("output", self.samples)

    @cached_property
    def input(self) -> Column:
        return lay_out("input", self.samples)

    @cached_property
    def tasks(self) -> int:
        return tasks_in(self.samples)

    @cached_property
    def runs(self) -> int:
        return len({view.run for view in self.samples})

    @cached_property
    def outputs(self) -> list[Column]:
        return _related(self.output)

    @cached_property
    def inputs(self) -> list[Column]:
        return _related(self.input)[1:]

    @cached_property
    def is_chat(self) -> bool:
        return all(isinstance(sample.output, Chat) for sample in self.samples)

    @cached_property
    def gives_data(self) -> list[bool]:
        """For each answer, whether it is an object or a list, in whatever notation."""
        return [isinstance(content, dict | list) for _, content in self.output.contents]

    @cached_property
    def relays_a_chat(self) -> bool:
        return self.is_chat and not self.output.children

    @cached_property
    def answers_a_model(self) -> bool:
        """A tool whose every call a model had asked for, with whatever arguments it liked."""
        makers = (next(view.earlier("model"), None) for view in self.samples)
        return self.step.layer == "tool" and all(maker and maker.tool_calls for maker in makers)

    @cached_property
    def is_reply(self) -> bool:
        """A model chose it, so nothing ties it to the input but habit."""
        outputs = (sample for sample in self.samples)
        return self.tool is not None or (
            self.step.layer == "model" and any(s.tool_calls or is_reply(s.output) for s in outputs)
        )


def _related(top: Column) -> list[Column]:
    usable = (c for c in top.walk() if not any(isinstance(v, Chat) for v in c.values))
    return [column for column in usable if not column.is_cargo][:_MOST_RELATED]


def subjects_of(step: StepSamples, refusals: Refusals, spared: int) -> Iterator[Subject]:
    """The step's answers, and for a model its calls of each tool."""
    answers = [view for view in step.samples if not is_refusal(view, refusals)]
    if empty := _empty_chats(answers):
        yield Subject(step, [view for view in answers if view.output != []], empty=empty)
    elif answers:
        yield Subject(step, _unbroken(answers, [view.output for view in answers], spared))
    by_tool: dict[str, list[CallView]] = defaultdict(list)
    for view in answers if step.layer == "model" else ():
        for tool in dict(view.tool_calls):
            by_tool[tool] += view.calls_of(tool)
    for tool, calls in by_tool.items():
        arguments = [call.output["arguments"] for call in calls]
        yield Subject(step, _unbroken(calls, arguments, spared), tool)


def _empty_chats(views: list[CallView]) -> list[CallView]:
    """A history that is empty does not look like a chat, and must not hide that the rest are."""
    others = [view for view in views if not isinstance(view.output, Chat)]
    return others if len(others) < len(views) and all(v.output == [] for v in others) else []


def _unbroken(views: list[CallView], values: list[Any], spared: int) -> list[CallView]:
    """Among data, text that only begins like data is dirt. No rule is fitted to it."""
    contents = list(map(opened, values))
    broken = [isinstance(c, str) and c.startswith(("{", "[", '"')) for c in contents]
    dirty = {view.run for view, is_broken in zip(views, broken, strict=True) if is_broken}
    if len(dirty) > spared or sum(isinstance(c, str) for c in contents) >= len(views) / 2:
        return views
    return [view for view, is_broken in zip(views, broken, strict=True) if not is_broken]


def _holder_name(column: Column) -> str:
    return column.parent.name if column.parent else ""


class Pools:
    """Fields of one name in one layer are judged together.

    A tool that was seldom called then borrows the variety that the others showed.
    """

    def __init__(self, owned: Iterable[tuple[str, Column]]) -> None:
        self._pools: dict[Column, list[Column]] = {}
        self._texts: dict[int, dict[int, set[str]]] = {}
        self._layers: dict[Column, list[Column]] = {}
        self._forms: dict[int, tuple[int, set[Form]]] = {}
        by_name: dict[object, list[Column]] = defaultdict(list)
        by_layer: dict[object, list[Column]] = defaultdict(list)
        for layer, top in owned:
            for column in top.walk():
                keys = column.pattern[::-1]
                tail = keys[: keys.index(column.name) + 1] if column.name else column
                pool = self._pools[column] = by_name[layer, column.pattern[0], tail]
                pool.append(column)
                self._layers[column] = by_layer[layer, column.pattern[0]]
                self._layers[column].append(column)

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
            for task, values in member.by_task(*kinds).items():
                pooled[task] += values
        return pooled

    def texts(self, column: Column) -> dict[int, set[str]]:
        pool = self.of(column)
        if id(pool) not in self._texts:
            pooled: dict[int, set[str]] = defaultdict(set)
            for member in pool:
                for task, texts in member.texts.items():
                    pooled[task] |= texts
            self._texts[id(pool)] = dict(pooled)
        return self._texts[id(pool)]

    def forms_in_layer(self, column: Column) -> tuple[int, set[Form]]:
        """Of all fields on its side of its layer: how many tasks had text, and the forms in it."""
        columns = self._layers[column]
        if id(columns) not in self._forms:
            fields = [c for c in columns if c.parent and LINES not in c.pattern]
            texts = set().union(*(texts for c in fields for texts in c.texts.values()))
            tasks = set().union(*(c.texts for c in fields))
            self._forms[id(columns)] = len(tasks), set().union(*map(forms_in, texts))
        return self._forms[id(columns)]

    def is_sensitive(self, column: Column) -> bool:
        return any(member.is_sensitive for member in self.of(column))
