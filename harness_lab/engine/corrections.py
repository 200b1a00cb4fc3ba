"""Where clean runs show that the first version of the scoring would have judged otherwise.

The gate lists those cells as rescored against a baseline of that version.
"""

from harness_lab.engine.calibration import equal_snapshots, failures_in, is_routine
from harness_lab.records.additions import NEWER_CHECKS
from harness_lab.records.run import Run
from harness_lab.records.trace import Call, Trace
from harness_lab.runtime.recorder import Crossing


def retried_steps(runs: list[Run]) -> tuple[str, ...]:
    """Steps that crash on some clean runs only, or fail for one input and go on to another."""
    steps: set[str] = set()
    for run in runs:
        for step, index in failures_in(run.trace) if run.error is None else ():
            calls = run.trace.of_step(step)
            if not any(call.succeeded and call.index > index for call in calls):
                continue
            stands = any(f.step == step and not f.recovered for f in run.faults)
            crashed = any(call.index == index and call.raised for call in calls)
            # Bare runs apply no checks, so only a crash can be compared with them.
            if stands or (crashed and any((step, index) not in failures_in(r.trace) for r in runs)):
                steps.add(step)
    return tuple(sorted(steps))


def has_items(trace: Trace) -> bool:
    """Whether some step is called with several inputs."""
    firsts: dict[str, Call] = {}
    pairs = ((firsts.setdefault(call.step, call), call) for call in trace)
    return any(a is not b and not equal_snapshots(a.inputs, b.inputs) for a, b in pairs)


def has_newer_alarm(runs: list[Run]) -> bool:
    """Whether clean runs have alarms, and only from checks that came unasked with an upgrade."""
    alarms = [fault for run in runs for fault in run.faults if not is_routine(fault)]
    return bool(alarms) and all(alarm.check in NEWER_CHECKS for alarm in alarms)


def corrected_steps(runs: list[Run]) -> tuple[str, ...]:
    """Streams, the steps that ran while one was open, and those with contracts judged anew."""
    steps: set[str] = set()
    for call in (trace := runs[0].trace):
        if call.stream is not None:
            end = call.finished or call.started
            steps.update(other.step for other in trace if call.started <= other.started <= end)
        elif isinstance(call, Crossing) and any(c.skips_validators for c in call.spec.checks):
            steps.add(call.step)
    return tuple(sorted(steps))
