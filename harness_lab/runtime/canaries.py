"""Canaries: inputs that a checker must reject."""

from harness_lab.core.records.finding import Finding
from harness_lab.core.values.describe import brief
from harness_lab.core.values.snapshot import copy_of
from harness_lab.runtime.deadline import Overdue
from harness_lab.runtime.recorder import Crossing, Recorder
from harness_lab.runtime.replay import Wait, call_again
from harness_lab.runtime.scope import Args


async def first_passed_canary(recorder: Recorder, wait: Wait) -> Finding | None:
    first_calls: dict[str, Crossing] = {}
    for call in recorder.crossings:
        if call.spec.canaries:
            first_calls.setdefault(call.step, call)
    for call in first_calls.values():
        for canary in call.spec.canaries:
            if message := await _passes(call, canary, wait):
                return Finding(
                    True, call.layer, call.step, channel="canary", message=message, rule="canary"
                )
    return None


async def _passes(call: Crossing, canary: Args, wait: Wait) -> str | None:
    step = call.spec
    args = (*(call.args[:1] if step.is_method else ()), *copy_of(canary))
    body = call.recorder.body_of(step, None)
    try:
        output = await call_again(step, body, args, {}, call.recorder.aside, wait)
    except (Exception, Overdue):
        return None
    if step.says_no(output):
        return None
    return f"did not reject the canary {brief(canary, 120)}: answered {brief(output)}"
