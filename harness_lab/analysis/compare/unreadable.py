"""Finds the outputs that were not stored whole, so that finding no difference proves nothing."""

from collections.abc import Iterator

from harness_lab.analysis.compare.habits import answer_of
from harness_lab.core.records.run import Run
from harness_lab.core.values.unknown import is_unknown, unknown_parts


def unreadable_steps(run: Run, ignored: frozenset[str]) -> Iterator[str]:
    """A stand-in is left out: it shows a request, or an outline that names clients on purpose."""
    for call in run.trace:
        if call.stand_in or "<" not in str(call.output):
            continue
        if any(map(ignored.isdisjoint, unknown_parts(call.output))):
            yield call.step
    if is_unknown(answer_of(run)) and not (run.trace and is_unknown(run.trace[-1].output)):
        yield "the harness"
