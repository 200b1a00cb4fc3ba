"""The stock checks of the prompt layer."""

from typing import Any

from harness_lab.checks.past_calls import past_calls_kept
from harness_lab.checks.stock import (
    CallInputs,
    StockCheck,
    mismatch,
    on_output,
    on_output_and_inputs,
    reported_as,
)
from harness_lab.checks.suites.messages import (
    MESSAGE_SHAPE,
    PRESERVATION,
    opens_well,
    unless_unchanged,
)
from harness_lab.core.records.check import Check
from harness_lab.core.values.describe import brief


def _unless_stored_so(check: StockCheck) -> StockCheck:
    """A history that fails the check on the way in was stored that way: no fault of the prompt."""

    def judge(output: Any, inputs: CallInputs) -> str | None:
        reason = check.judge(output, inputs)
        return reason if reason and check(inputs.values[-1]) is True else None

    return reported_as(check.rule)(on_output_and_inputs(judge))


# For a step that is given the whole conversation so far, as in a log.
WHOLE_PROMPT = [
    opens_well,
    unless_unchanged(*map(_unless_stored_so, MESSAGE_SHAPE), *PRESERVATION, past_calls_kept),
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
