"""The stock checks of the context layer."""

from typing import Any

from harness_lab.chat.messages import RawMessage, role_of
from harness_lab.checks.messages import calls_paired, pairing_fault, well_formed
from harness_lab.checks.past_calls import changed_call
from harness_lab.checks.stock import CallInputs, from_what_is_new, on_output_and_inputs, reported_as
from harness_lab.checks.suites.messages import (
    MESSAGE_SHAPE,
    PRESERVATION,
    opens_well,
    unless_unchanged,
)
from harness_lab.core.records.check import RunCheck


@reported_as("past_calls_kept")
@on_output_and_inputs
def _past_calls_kept_or_cleared(output: Any, inputs: CallInputs) -> str | None:
    return changed_call(output, inputs, may_clear=True)


# For a step that is given the whole conversation so far, as in a log.
WHOLE_CONTEXT = [
    opens_well,
    *map(from_what_is_new, MESSAGE_SHAPE),
    unless_unchanged(*PRESERVATION, _past_calls_kept_or_cleared),
]


def last_turn_paired(conversation: list[RawMessage]) -> bool | str:
    """No request holds the last reply and what follows it. The log may end on a waiting call."""
    places = reversed(range(len(conversation)))
    start = next((at for at in places if role_of(conversation[at]) == "assistant"), 0)
    if pairing_fault(conversation[start:], open_end=True) is None:
        return True
    # Padding keeps the positions in the reason those of the whole conversation.
    return pairing_fault([{"role": "user"}] * start + conversation[start:], open_end=True) or True


# For a run whose case is a recorded conversation.
ENDS_PAIRED = RunCheck(
    "context", "calls_paired", lambda run: last_turn_paired(run.case), "contract"
)


# For a stand-in step or a request on the wire, which has no input to be held against.
STAND_IN_CHECKS = [well_formed, calls_paired]
