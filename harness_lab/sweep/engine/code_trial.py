"""A trial of a code fault: runs it, and finds out whether it changed or crashed anything."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.compare import same
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.runtime.deadline import Overdue, call_with_deadline
from harness_lab.runtime.modes import BARE
from harness_lab.runtime.recorder import Violation
from harness_lab.sweep.engine.calibration import Calibration, equal_snapshots
from harness_lab.sweep.engine.cost import Terms
from harness_lab.sweep.engine.harness import Harness
from harness_lab.sweep.engine.options import Coverage
from harness_lab.sweep.engine.plan import Fault
from harness_lab.sweep.engine.recorded import RecordedHarness
from harness_lab.sweep.engine.score import first_new_finding
from harness_lab.sweep.faults.catalogue import asks_for_code
from harness_lab.sweep.faults.code.mutation import Mutation
from harness_lab.sweep.faults.code.reach import Places, Reach


def reach_of(
    harness: Harness, case: Snapshot, faults: Iterable[Fault], coverage: Coverage
) -> Places | None:
    """Takes one more clean run, and only where code faults are wanted."""
    if not asks_for_code(fault.operator for fault in faults):
        return None
    if isinstance(harness, RecordedHarness):
        return harness.reach(case, coverage.changed)
    return Reach(
        partial(harness.run, case, BARE, terms=Terms(always_live=lambda _: True)), coverage.changed
    )


def run_mutated(mutation: Mutation, harness: Harness, run: Callable[[], Run]) -> Run:
    """Raises `Overdue` for a run that ran away, even if the harness swallowed that."""
    if not harness.watch.has_deadline:
        run = partial(call_with_deadline, mutation, mutation.limits.seconds, run)
    with mutation.in_place():
        result = run()
    if mutation.limits.passed:
        raise Overdue(mutation)
    return result


def changes_anything(
    run: Run, step: str, mode: str, calibration: Calibration, harness: Harness
) -> bool:
    """Whether any call or the answer is not as on the clean runs.

    What varies between clean runs shows nothing. Where that is the step's own output, the mutant
    is taken to have changed it: to leave it out would flatter the rate.
    """
    clean = calibration.clean[mode]
    if harness.is_recorded and first_new_finding(run, clean):
        # A test may see a value that never leaves the program.
        return True
    answer = harness.answer_of(run)
    if not calibration.answer_varies and not same(answer, clean.answer):
        return True
    if clean.steady and not clean.steady.holds_in(run, answer):
        return True
    before, now = _by_place(clean.run.trace), _by_place(run.trace)
    if before.keys() != now.keys():
        return True
    others = [_by_place(each.trace) for each in calibration.runs]
    for place, call in now.items():
        for part in _differences(before[place], call):
            twins = (other[place] for other in others if place in other)
            if call.step == step or not any(part in _differences(before[place], t) for t in twins):
                return True
    return False


def crashed(run: Run, clean: Run) -> bool:
    """Whether an exception that the clean run lacks left a step, or ended the run."""
    known = {(call.step, call.raised) for call in clean.trace}
    ended = run.error is not None and type(run.error) is not type(clean.error)
    return ended or any(c.failure and (c.step, c.raised) not in known for c in run.trace)


def was_stopped_by_a_check(run: Run) -> bool:
    """Then the run does not show whether the mutant would have crashed."""
    return any(isinstance(getattr(call, "error", None), Violation) for call in run.trace)


def _by_place(trace: Trace) -> dict[tuple[str, int], Call]:
    return {(call.step, call.index): call for call in trace}


def _differences(left: Call, right: Call) -> Iterator[str]:
    if left.raised != right.raised:
        yield "raised"
    if not equal_snapshots(left.inputs, right.inputs):
        yield "inputs"
    if not equal_snapshots(left.result, right.result):
        yield "result"
