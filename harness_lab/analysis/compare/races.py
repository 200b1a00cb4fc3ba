"""Tells a call that comes and goes with the speed of a model, as when a guardrail races it."""

from harness_lab.analysis.compare.changes import Delta
from harness_lab.analysis.compare.history import replies_of
from harness_lab.core.records.recorded import Recorded
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call

# A call may still begin this long after the reply that ends its run.
_LATE_SECONDS = 0.05


def is_of_a_race(delta: Delta, good: Run, new: Run) -> bool:
    """For a call that only one of the runs made, or waited for."""
    if (recorded := delta.call.recorded) is None:
        return False
    if delta.old and delta.new and delta.old.recorded:
        waited, finished = sorted((delta.old.recorded, recorded), key=lambda r: not r.is_abandoned)
        # A call that took longer than the other did is given up by the same time limit.
        is_slower = delta.call.layer == "model" and _seconds(finished) <= _seconds(waited)
        return is_slower or _has_a_rival(delta.old, good) or _has_a_rival(delta.new, new)
    own, other = (new, good) if delta.new else (good, new)
    if recorded.is_abandoned:
        return _has_a_rival(delta.call, own) or _runs_beside_a_guardrail(recorded, own)
    is_cut_short = _has_given_up(own) or _has_given_up(other) or _leaves_a_call_open(good)
    is_of_the_agent = not (recorded.role or (recorded.is_found and delta.call.layer != "tool"))
    return is_cut_short and is_of_the_agent and _has_a_rival(delta.call, own)


def _seconds(recorded: Recorded) -> float:
    return recorded.ended - recorded.began


def _has_a_rival(call: Call, run: Run) -> bool:
    """Whether two agents waited for their models at once, and the call falls in that time."""
    asking = [(c.name.agent, c.recorded) for c in run.trace.of_layer("model") if c.recorded]
    own = call.recorded
    near = [
        (agent, each)
        for agent, each in asking
        if own and each.began <= own.ended and own.began <= each.ended + _LATE_SECONDS
    ]
    return any(
        agent != other_agent and each.began < other.ended and other.began < each.ended
        for agent, each in near
        for other_agent, other in asking
    )


def _runs_beside_a_guardrail(call: Recorded, run: Run) -> bool:
    guardrails = (each.recorded for each in run.trace.of_layer("guardrail") if each.recorded)
    return any(each.began < call.ended and call.began < each.ended for each in guardrails)


def _has_given_up(run: Run) -> bool:
    return any(call.recorded and call.recorded.is_abandoned for call in run.trace)


def _leaves_a_call_open(run: Run) -> bool:
    asked = sum(len(r.calls) for c in run.trace.of_layer("model") for r in replies_of(c))
    return asked > sum(call.stand_in for call in run.trace.of_layer("tool"))
