"""Stock checks on what must survive a prompt builder, a trimmer or a summarizer."""

from collections.abc import Sequence
from typing import Any

from harness_lab.checks.messages import not_messages
from harness_lab.checks.stock import Inputs, on_output_and_inputs
from harness_lab.checks.wording import survives
from harness_lab.records.messages import instructions_in, message_text, messages_in
from harness_lab.values.describe import brief

_NO_HISTORY = "found no list of messages among the step's arguments"


def _history_in(inputs: Inputs) -> Sequence[Any] | None:
    """The longest list of messages, since a step may take examples or a new turn beside it."""
    return max((m for m in map(messages_in, inputs) if m is not None), key=len, default=None)


@on_output_and_inputs
def instructions_kept(output: Any, inputs: Inputs) -> str | None:
    """The instructions that led the messages on the way in are still there."""
    wanted = [text for value in inputs for text in instructions_in(value)]
    if not wanted:
        return None if _history_in(inputs) is not None else _NO_HISTORY
    kept = instructions_in(output)
    # A later system message may be replaced, as a rolling summary is.
    for text in wanted[:1] if len(kept) >= len(wanted) else wanted:
        if text not in kept and (reason := _instructions_missing(text, output)):
            return reason
    return None


def _instructions_missing(wanted: str, output: Any) -> str | None:
    if isinstance(output, str):
        texts = [output]
    elif (messages := messages_in(output)) is not None:
        # Any role will do: some models take their instructions in the first user message.
        texts = [*instructions_in(output), *map(message_text, messages)]
    else:
        return not_messages(output)
    if any(wanted in text for text in texts) or any(survives(wanted, t) for t in texts[:4]):
        return None
    return f"the instructions are gone or cut: {brief(wanted)}"
