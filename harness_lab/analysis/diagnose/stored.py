"""Reads stored traces to their end. Checks are applied to the recorded values; no step runs."""

import copy
from collections.abc import Callable, Iterator

from harness_lab.analysis.diagnose.case_runs import CaseRun
from harness_lab.checks.checkset import CheckSet
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.run import Run
from harness_lab.core.records.step import Step
from harness_lab.core.records.trace import NO_OUTPUT, Call, Trace
from harness_lab.runtime.failed_checks import failed_run_checks, finding_at, without_repeats
from harness_lab.runtime.modes import Mode
from harness_lab.runtime.ranking import with_findings

NO_REPLAY = "Step replay and canaries need the harness's code; give --mode to `record` instead."


def trace_reader(mode: Mode, checks: str | None) -> Callable[[Run], CaseRun]:
    """Gives a run the findings that it was stored with, and those that `checks` adds."""
    added = CheckSet.of(checks if mode.observes else None)
    return lambda run: CaseRun.of(_checked(run, added))


def step_without_code(layer: str, name: str, checks: CheckSet) -> Step:
    """A step that has only what `checks` gives it."""
    return checks.resolve(Step(layer, name, lambda *args, **kwargs: None, False))


def _checked(run: Run, checks: CheckSet) -> Run:
    found = without_repeats(_failed_checks(run.trace, checks)) if checks.edits else []
    if run.error is None:
        found += failed_run_checks(run, checks.run_checks)
    # The run may have been recorded with these same checks.
    return with_findings(run, [finding for finding in found if finding not in run.findings])


def _failed_checks(trace: Trace, checks: CheckSet) -> Iterator[Finding]:
    names = dict.fromkeys((call.layer, call.step) for call in trace)
    steps = {name: step_without_code(layer, name, checks) for layer, name in names}
    for call, so_far in _as_calls_returned(trace):
        for check in steps[call.step].checks:
            if (failed := check.failure(call.output, call, so_far)) is not None:
                yield finding_at(call, failed, call.layer)


def _as_calls_returned(trace: Trace) -> Iterator[tuple[Call, Trace]]:
    """Each call that succeeded, with the trace as it stood then: no check may see the future."""
    starts = [(call.started, at, False) for at, call in enumerate(trace)]
    ends = [(c.finished, at, True) for at, c in enumerate(trace) if c.finished is not None]
    so_far, twins = Trace(), dict[int, Call]()
    for _, at, returned in sorted(starts + ends):
        call = trace[at]
        if not returned:
            twin = twins[id(call)] = copy.copy(call)
            twin.parent, twin.finished, twin.result = twins.get(id(call.parent)), None, NO_OUTPUT
            so_far.append(twin)
        elif id(call) in twins:
            twin = twins[id(call)]
            twin.result = call.result
            if call.succeeded:
                yield twin, so_far
            twin.finished = call.finished
