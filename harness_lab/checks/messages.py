"""Stock checks on the shape of a list of chat messages."""

from collections.abc import Sequence
from typing import Any

from harness_lab.checks.stock import on_output
from harness_lab.records.messages import calls_in, field, messages_in, results_in, role_of
from harness_lab.values.describe import brief


def not_messages(value: Any) -> str:
    return f"expected a list of messages, got {brief(value)}"


@on_output
def well_formed(output: Any) -> str | None:
    """A non-empty list of messages, each with a role and something to say."""
    messages = messages_in(output)
    if not messages:
        return not_messages(output)
    for position, message in enumerate(messages):
        role = role_of(message)
        if role is None:
            return f"at $[{position}]: not a message: {brief(message)}"
        content = field(message, "content")
        may_be_absent = role in ("assistant", "tool", "function")
        if not (isinstance(content, str | list) or (content is None and may_be_absent)):
            return f"at $[{position}].content: expected text or parts, got {brief(content)}"
    return None


@on_output
def calls_paired(output: Any) -> str | None:
    """Each tool call is answered at once, and each result answers a call."""
    messages = messages_in(output)
    return not_messages(output) if messages is None else pairing_fault(messages)


@on_output
def stored_calls_paired(output: Any) -> str | None:
    """As `calls_paired`, but the last calls may still be waiting, as in a paused run."""
    messages = messages_in(output)
    return not_messages(output) if messages is None else pairing_fault(messages, open_end=True)


def pairing_fault(messages: Sequence[Any], *, open_end: bool = False) -> str | None:
    """Pairs a result with the nearest call, since ids may be used again in a later turn."""
    waiting: list[Any] = []
    running: list[Any] = []
    # The Responses API spreads one reply over several items.
    spread = False
    for position, message in enumerate(messages):
        role = role_of(message)
        results = () if role == "assistant" else results_in(message)
        for call_id, _, final in results:
            if call_id in waiting:
                waiting.remove(call_id)
            elif call_id in running:
                running.remove(call_id)
            else:
                return f"at $[{position}]: result {brief(call_id)} has no call"
            if not final:
                running.append(call_id)
        if waiting and not results and not (spread and role == "assistant"):
            return f"at $[{position}]: call {brief(waiting[0])} has no result"
        if role == "assistant" and (calls := calls_in(message)):
            spread = field(message, "type") == "function_call"
            for call in calls:
                if call.id and call.id in waiting:
                    return f"at $[{position}]: two calls have the id {brief(call.id)}"
                waiting.append(call.id)
    return f"call {brief(waiting[0])} has no result" if waiting and not open_end else None
