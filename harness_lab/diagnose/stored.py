"""Stored traces as evidence. Checks are applied to the recorded values; no step runs."""

import copy
from collections.abc import Iterator

from harness_lab.checks.checkset import CheckSet
from harness_lab.diagnose.evidence import Evidence, Source, with_finding
from harness_lab.logs.traces import read_traces
from harness_lab.records.diagnosis import Diagnosis
from harness_lab.records.run import Run
from harness_lab.records.step import Step
from harness_lab.records.trace import NO_OUTPUT, Call, Trace
from harness_lab.runtime.localizer import failed_run_checks
from harness_lab.runtime.modes import Mode

_NO_REPLAY = "Replay and canaries need the harness's code; give --mode to `record` instead."


def stored_source(path: str, mode: Mode, checks: str | None) -> Source:
    added = CheckSet.of(checks if mode.observes else None)
    runs = (_checked(run, added) for run in read_traces(path))
    cases = (Evidence(run, has_content=bool(run.trace)) for run in runs)
    return Source(cases, () if mode.replay == "never" else (_NO_REPLAY,))


def step_without_code(layer: str, name: str, checks: CheckSet) -> Step:
    """A step that has only what `checks` gives it."""
    return checks.resolve(Step(layer, name, lambda *args, **kwargs: None, False))


def _checked(run: Run, checks: CheckSet) -> Run:
    finding = next(_failed_checks(run.trace, checks), None) if checks.edits else None
    if finding is None and run.error is None:
        finding = next(failed_run_checks(run, checks.run_checks), None)
    return run if finding is None else with_finding(run, finding)


def _failed_checks(trace: Trace, checks: CheckSet) -> Iterator[Diagnosis]:
    names = dict.fromkeys((call.layer, call.step) for call in trace)
    steps = {name: step_without_code(layer, name, checks) for layer, name in names}
    for call, so_far in _as_calls_returned(trace):
        for check in steps[call.step].checks:
            if (message := check.failure(call.output, call, so_far)) is not None:
                yield Diagnosis(
                    True,
                    call.layer,
                    call.step,
                    call.index,
                    check.channel,
                    call.layer,
                    False,
                    message,
                )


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
