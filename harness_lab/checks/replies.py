"""Stock checks on a model's reply."""

from typing import Any

from harness_lab.checks.stock import on_output
from harness_lab.records.messages import ToolCall, calls_in, messages_in, read_call, reply_in
from harness_lab.values.describe import brief


def calls_of(output: Any) -> list[ToolCall]:
    """The calls in a reply, in a list of messages, or given by themselves."""
    if (reply := reply_in(output)) is not None:
        return calls_in(reply)
    if (messages := messages_in(output)) is not None:
        return [call for message in messages for call in calls_in(message)]
    return [read_call(call) for call in (output if isinstance(output, list) else [output])]


@on_output
def arguments_parse(output: Any) -> str | None:
    """The arguments of each tool call are one JSON object."""
    for call in calls_of(output):
        if not isinstance(call.name, str) or not call.name:
            return f"expected a reply whose tool calls have names, got {brief(output)}"
        if call.parsed() is None:
            return f"the arguments of {call.name} are not one JSON object: {brief(call.arguments)}"
    return None
