"""One case as a source hands it over, and the order of its findings."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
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


def turn_of(call: Call, trace: Trace) -> int | None:
    """Turns count the model's replies from 1. A request belongs to the reply that it is for."""
    replies = trace.of_layer("model")
    prepares = call.layer in ("prompt", "context")
    if not replies:
        return None
    return max(1, sum(reply.started <= call.started for reply in replies) + prepares)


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
