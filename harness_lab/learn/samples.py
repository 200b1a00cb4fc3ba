"""Healthy runs, kept as plain data."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from harness_lab.learn.compact_trace import compact_trace
from harness_lab.learn.groups import group_runs
from harness_lab.records.run import Run
from harness_lab.records.step import Step
from harness_lab.records.trace import Call
from harness_lab.rules.call_view import CallView


class Sample(NamedTuple):
    """One call. Runs that are not independent, as those of one customer, share a `group`."""

    group: int
    view: CallView


@dataclass(slots=True)
class StepSamples:
    name: str
    layer: str
    # None for a stored trace, which holds no code.
    declared: Step | None
    samples: list[Sample] = field(default_factory=list)
    # The group and the very arguments of each call in which a checker said no.
    rejections: list[tuple[int, tuple[Any, ...]]] = field(default_factory=list)

    @property
    def is_checker(self) -> bool:
        declared = self.declared
        return self.layer in ("guardrail", "verify") or bool(declared and declared.rejects)


class Corpus(NamedTuple):
    steps: list[StepSamples]
    # The group of each run.
    groups: list[int]

    def without(self, held_back: set[int]) -> "Corpus":
        steps = [
            replace(
                step,
                samples=[sample for sample in step.samples if sample.group not in held_back],
                rejections=[pair for pair in step.rejections if pair[0] not in held_back],
            )
            for step in self.steps
        ]
        return Corpus(steps, [group for group in self.groups if group not in held_back])


class _StoredCallView(CallView):
    """Shares the views of its run."""

    def __init__(self, call: Call, trace: list[Call], views: dict[int, CallView]) -> None:
        super().__init__(call, trace)
        self._views = views

    def view_of_call(self, call: Call) -> CallView:
        return self._views.get(call.started) or CallView(call, self.trace)


def gather(runs: Iterable[Run], *, by_customer: bool = True) -> Corpus:
    steps: dict[str, StepSamples] = {}
    views_by_run, rejections = [], []
    for position, run in enumerate(runs):
        for call in run.trace:
            declared = getattr(call, "spec", None)
            step = steps.setdefault(call.step, StepSamples(call.step, call.layer, declared))
            said_no = call.rejected or (call.raised and not call.failure and step.is_checker)
            if said_no and not call.kwargs:
                rejections.append((step, position, call.args))
        views_by_run.append(_views_of(run))
    groups = group_runs(views_by_run, by_customer=by_customer)
    for group, views in zip(groups, views_by_run, strict=True):
        for view in views:
            steps[view.call.step].samples.append(Sample(group, view))
    for step, position, args in rejections:
        step.rejections.append((groups[position], args))
    return Corpus(list(steps.values()), groups)


def _views_of(run: Run) -> list[CallView]:
    trace = compact_trace(run.trace)
    views: dict[int, CallView] = {}
    for call in trace:
        if call.succeeded and call.inputs.faithful and call.result.faithful:
            views[call.started] = _StoredCallView(call, trace, views)
    return list(views.values())


def groups_in(samples: Iterable[Sample]) -> int:
    return len({sample.group for sample in samples})
