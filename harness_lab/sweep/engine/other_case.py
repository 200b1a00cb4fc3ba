"""What the steps return for another case, for the operator that mixes cases up."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from harness_lab.core.errors import NothingToScore, UsageError
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.runtime.effects.guard import RunRefused
from harness_lab.runtime.modes import BARE
from harness_lab.sweep.engine.harness import Harness
from harness_lab.sweep.engine.plan import Fault
from harness_lab.sweep.faults.catalogue import operators_for

Outputs = Mapping[str, Sequence[Snapshot]]
OtherCase = Callable[[], Snapshot | None]


def outputs_by_step(trace: Trace) -> dict[str, list[Snapshot]]:
    """What each step returned, in the order of its calls."""
    outputs: dict[str, list[Snapshot]] = {}
    for call in trace:
        if call.succeeded:
            outputs.setdefault(call.step, []).append(call.as_sent.result)
    return outputs


def foreign_outputs(harness: Harness, other: OtherCase | None, faults: Iterable[Fault]) -> Outputs:
    """Runs the other case once, and only if one of the faults needs it."""
    if other is None or not any(op.borrows for f in faults for op in operators_for(f.operator)):
        return {}
    try:
        case = other()
        return {} if case is None else outputs_by_step(harness.run(case, BARE).trace)
    except RunRefused:
        raise
    except (UsageError, NothingToScore):
        # That case may lie outside the sweep. If not, its own turn reports this.
        return {}
