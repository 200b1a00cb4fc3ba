"""The stock checks of the prompt and context layers, which both hand on a list of messages."""

from dataclasses import replace
from typing import Any

from harness_lab.chat.history import History
from harness_lab.chat.messages import (
    INSTRUCTION_ROLES,
    RawMessage,
    is_only_words,
    messages_in,
    role_of,
)
from harness_lab.checks.messages import calls_paired, pairing_fault, well_formed
from harness_lab.checks.past_calls import changed_call, past_calls_kept
from harness_lab.checks.preservation import instructions_kept, latest_turn_kept, no_error_as_summary
from harness_lab.checks.residue import no_template_residue
from harness_lab.checks.stock import (
    CallInputs,
    StockCheck,
    from_what_is_new,
    mismatch,
    on_output,
    on_output_and_inputs,
    only_noted,
    reason_in,
    reported_as,
)
from harness_lab.core.records.check import Check, RunCheck
from harness_lab.core.records.finding import Objection
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.describe import brief
from harness_lab.core.values.snapshot import Shared


def unless_unchanged(*relations: StockCheck) -> Check:
    """Most turns pass through untouched, and then one comparison settles every relation."""

    def messages_kept(output: Any, inputs: CallInputs) -> str | None:
        if output == inputs.values[-1]:
            return None
        for relation in relations:
            if reason := relation.judge(output, inputs):
                return Objection.reworded(reason, f"{relation.rule}: {reason}", rule=relation.rule)
        return None

    check = on_output_and_inputs(messages_kept)

    def objection(output: Any, call: Call, trace: Trace) -> str | None:
        given = call.inputs.read()[0][-1] if type(call.inputs) is Shared else None
        if given is output and output is not None:
            return None
        if type(given) is not list or type(output) is not list:
            return check.objection(output, call, trace)
        # What passed stays sound while the same messages are added on both sides.
        before, after = History.of(given), History.of(output)
        passed: list[History] = after.note(objection, list)
        if not (passed and _have_grown_alike(before, after, *passed)) and (
            reason := check.objection(output, call, trace)
        ):
            return reason
        passed[:] = before, after
        return None

    return replace(check, objection=objection)


def _have_grown_alike(given: History, output: History, was_given: History, gave: History) -> bool:
    have_grown = given.continues(was_given) and output.continues(gave)
    return have_grown and given.raw[len(was_given) :] == output.raw[len(gave) :]


@on_output
def opens_well(output: Any) -> str | None:
    """A log may open with the assistant, so an empty list is left to `not_emptied`."""
    if not isinstance(output, list | tuple) or (output and not isinstance(output[0], dict)):
        return f"expected a list of OpenAI chat messages, got {brief(output)}"
    if not output or output[0].get("role") not in INSTRUCTION_ROLES:
        return None
    return None if is_only_words(output[0]) else reason_in(well_formed(output[:1]))


@reported_as("well_formed")
@on_output
def _well_formed_or_empty(output: Any) -> str | None:
    return reason_in(well_formed(output)) if output else None


@on_output_and_inputs
def not_emptied(output: Any, inputs: CallInputs) -> str | None:
    return None if output else "no message is left"


PRESERVATION = (
    not_emptied,
    instructions_kept,
    latest_turn_kept,
    no_template_residue,
)
# It comes last, since only the first reason is given.
_ERROR_NOTED = only_noted(no_error_as_summary)
MESSAGE_SHAPE = (_well_formed_or_empty, calls_paired)


@on_output_and_inputs
def pairs_kept(output: Any, inputs: CallInputs) -> str | None:
    """A history may arrive unpaired by design, as when the server holds the earlier turns."""
    before = messages_in(inputs.values[0]) or ()
    if pairing_fault(before, open_end=True) is not None:
        return None
    paused = pairing_fault(before) is not None
    return pairing_fault(messages_in(output) or (), open_end=paused)


def history_checks(layer: str) -> list[Check]:
    """For a framework's hook, which may be given only a part of the conversation.

    Only a trimmer must keep the instructions; other layers may rewrite them.
    """
    of_trimmers = [instructions_kept, _ERROR_NOTED]
    return [well_formed, pairs_kept, *(of_trimmers if layer == "context" else [])]


def _unless_stored_so(check: StockCheck) -> StockCheck:
    """A history that fails the check on the way in was stored that way: no fault of the prompt."""

    def judge(output: Any, inputs: CallInputs) -> str | None:
        reason = check.judge(output, inputs)
        return reason if reason and check(inputs.values[-1]) is True else None

    return reported_as(check.rule)(on_output_and_inputs(judge))


# For a step that is given the whole conversation so far, as in a log.
WHOLE_PROMPT = [
    opens_well,
    unless_unchanged(
        *map(_unless_stored_so, MESSAGE_SHAPE), *PRESERVATION, past_calls_kept, _ERROR_NOTED
    ),
]


@on_output
def is_text(output: Any) -> str | None:
    return None if output and isinstance(output, str) else f"expected text, got {brief(output)}"


@on_output
def is_text_or_none(output: Any) -> str | None:
    fits = output is None or isinstance(output, str)
    return None if fits else f"expected text or None, got {brief(output)}"


@on_output
def tools_well_formed(offered: Any) -> str | None:
    """Providers take the schema of a tool's arguments only as an object."""
    if not isinstance(offered, dict):
        return mismatch((), "tools by name", offered)
    for name, entry in offered.items():
        schema = entry.get("parameters") if isinstance(entry, dict) else None
        if not isinstance(schema, dict):
            return mismatch((name, "parameters"), "a JSON Schema", schema)
    return None


# For the parts of a request. Any text and any setting may be meant: only good runs can tell.
REQUEST_PARTS: dict[str, tuple[Check, ...]] = {
    "instructions": (),
    "tools": (tools_well_formed,),
    "handoffs": (tools_well_formed,),
    "settings": (),
}


@reported_as("past_calls_kept")
@on_output_and_inputs
def _past_calls_kept_or_cleared(output: Any, inputs: CallInputs) -> str | None:
    return changed_call(output, inputs, may_clear=True)


# For a step that is given the whole conversation so far, as in a log.
WHOLE_CONTEXT = [
    opens_well,
    *map(from_what_is_new, MESSAGE_SHAPE),
    unless_unchanged(*PRESERVATION, _past_calls_kept_or_cleared, _ERROR_NOTED),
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
