"""Healthy runs, kept as plain data."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from harness_lab.chat.messages import is_message_list
from harness_lab.chat.tasks import case_of, task_of
from harness_lab.checks.rules.call_view import (
    CallView,
    Notations,
    RunViews,
)
from harness_lab.core.records.run import Run
from harness_lab.core.records.step import Step
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.notation import Notation, read_text
from harness_lab.core.values.snapshot import Held, Shared


def compact_trace(trace: Trace) -> Trace:
    """Copies of the calls, with their values and parents, that hold each message once."""
    history: list[Any] = []
    twins: dict[Call | None, Call] = {}
    for call in trace:
        twin = twins[call] = Call(
            call.layer, call.step, call.index, call.inputs, call.started, twins.get(call.parent)
        )
        for name in ("finished", "result", "raised", "failure", "rejected", "stand_in"):
            setattr(twin, name, getattr(call, name))
        if type(call.inputs) is Shared:
            twin.inputs, twin.result = Held(call.inputs.read()), Held(call.result.read())
            continue
        args, kwargs = call.inputs.restore()
        if call.inputs.faithful and any(map(is_message_list, (*args, *kwargs.values()))):
            named = {key: _shared(value, history) for key, value in kwargs.items()}
            twin.inputs = Held((tuple(_shared(arg, history) for arg in args), named))
        if call.result.faithful and is_message_list(output := call.output):
            twin.result = Held(_shared(output, history))
    return Trace(twins.values())


def _shared(value: Any, history: list[Any]) -> Any:
    if type(value) is not list or not is_message_list(value):
        return value
    for position, message in enumerate(value):
        if history[position : position + 1] != [message]:
            history[position : position + 1] = [message]
    return history[: len(value)]


# Prose and code may now and then happen to be valid YAML.
_WRITTEN_SHARE = 1 / 3


@dataclass(slots=True)
class StepSamples:
    """The calls of one step that ended well."""

    name: str
    layer: str
    # None for a stored trace, which holds no code.
    declared: Step | None
    samples: list[CallView] = field(default_factory=list)
    # The task and the very arguments of each call in which a checker said no.
    rejections: list[tuple[int, tuple[Any, ...]]] = field(default_factory=list)
    reads: list[Notation] = field(default_factory=list)

    @property
    def is_checker(self) -> bool:
        declared = self.declared
        return self.layer in ("guardrail", "verify") or bool(declared and declared.rejects)


class Corpus(NamedTuple):
    """What rules are learned from. `tasks` has the number of each run's task."""

    steps: list[StepSamples]
    tasks: list[int]

    def without(self, held_back: set[int]) -> "Corpus":
        """The runs of all other tasks."""
        steps = [
            replace(
                step,
                samples=[view for view in step.samples if view.task not in held_back],
                rejections=[pair for pair in step.rejections if pair[0] not in held_back],
            )
            for step in self.steps
        ]
        return Corpus(steps, [task for task in self.tasks if task not in held_back])


def gather(
    runs: Iterable[tuple[int, Run]],
    *,
    group_by: str | None = None,
    by_customer: bool = True,
    notations: Notations | None = None,
) -> Corpus:
    """Takes runs with their positions. `notations` has those of steps that were learned before."""
    steps: dict[str, StepSamples] = {}
    numbers: dict[str, int] = {}
    tasks = []
    reads = dict(notations or {})
    for position, run in runs:
        name = task_of(run, group_by) if by_customer else case_of(run)
        tasks.append(task := numbers.setdefault(name, len(numbers)))
        for call in run.trace:
            declared = getattr(call, "spec", None)
            step = steps.setdefault(call.step, StepSamples(call.step, call.layer, declared))
            said_no = call.rejected or (call.raised and not call.failure and step.is_checker)
            if said_no and not call.kwargs:
                step.rejections.append((task, call.args))
        for view in _views_of(run, reads):
            view.task, view.run = task, position
            steps[view.call.step].samples.append(view)
    # No view has read its output yet, and they all share this mapping.
    for step in steps.values():
        step.reads = list(reads.setdefault(step.name, _notations_of(step)))
    return Corpus(list(steps.values()), tasks)


def _notations_of(step: StepSamples) -> list[Notation]:
    """`[]` is the same in all of them, so a step that gave nothing else may write any."""
    readings = [read_text(view.text) for view in step.samples if view.text]
    written = Counter(notation for notation, data in readings if data)
    others: tuple[Notation, ...] = ("python", "yaml")
    if readings and not written:
        return list(others)
    return [other for other in others if written[other] > _WRITTEN_SHARE * written.total()]


def _views_of(run: Run, notations: Notations) -> list[CallView]:
    trace = compact_trace(run.trace)
    views = RunViews(trace, notations)
    return [views.keep(c) for c in trace if c.succeeded and c.inputs.faithful and c.result.faithful]


def tasks_in(views: Iterable[CallView]) -> int:
    """How many independent tasks the calls belong to."""
    return len({view.task for view in views})
