"""One case as a source hands it over, and the order of its findings."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple

from harness_lab.records.diagnosis import Diagnosis
from harness_lab.records.run import Run
from harness_lab.records.trace import Call, Trace


@dataclass(frozen=True, slots=True)
class Evidence:
    """`suspects(finding)` gives the layers that this source cannot tell from the one blamed.

    `turns` places findings whose call is not in the trace. `label` is the source's own name for
    the case.
    """

    run: Run
    has_content: bool
    suspects: Callable[[Diagnosis], tuple[str, ...]] = lambda finding: ()
    turns: Mapping[Diagnosis, int] = field(default_factory=dict)
    label: str | None = None


class Source(NamedTuple):
    cases: Iterator[Evidence]
    notes: tuple[str, ...] = ()


def call_blamed(finding: Diagnosis, trace: Trace) -> Call | None:
    return next((c for c in trace if (c.step, c.index) == (finding.step, finding.call)), None)


def turns_in(trace: Trace) -> list[int]:
    """The turn of each call, from 1. A request belongs to the reply that it is for."""
    # Steps inside a model step, such as the client that a graph's node calls, share its turn.
    layers = [None if _inside_model_step(call) else call.layer for call in trace]
    replies = accumulate(layer == "model" for layer in layers)
    prepares = (layer in ("prompt", "context") for layer in layers)
    return [max(1, so_far + ahead) for so_far, ahead in zip(replies, prepares, strict=True)]


def _inside_model_step(call: Call) -> bool:
    outer = call.parent
    while outer is not None and outer.layer != "model":
        outer = outer.parent
    return outer is not None


def turn_of(call: Call, trace: Trace) -> int | None:
    return turns_in(trace)[trace.index(call)] if trace.of_layer("model") else None


def with_finding(run: Run, new: Diagnosis) -> Run:
    """The new finding leads, unless the run already blames a call that finished no later."""
    known = run.diagnosis
    if not known.recovered and _finish(known, run.trace) <= _finish(new, run.trace) and known.layer:
        return replace(run, findings=(*run.findings, new))
    if known.surfaced_in and not known.recovered:
        new = replace(new, surfaced_in=known.surfaced_in)
    return replace(run, findings=(new, *run.findings))


def _finish(finding: Diagnosis, trace: Trace) -> float:
    call = call_blamed(finding, trace)
    return math.inf if call is None or call.finished is None else call.finished
