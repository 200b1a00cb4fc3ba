"""Stock checks on chat messages. Each answers as a predicate does."""

import json
from typing import Any

from harness_lab.records.messages import INSTRUCTION_ROLES, Message, text_of
from harness_lab.values.describe import brief


def well_formed(messages: Any) -> bool | str:
    """A non-empty list of messages, each with a role."""
    if not isinstance(messages, list) or not messages:
        return f"expected a list of messages, got {brief(messages)}"
    for position, message in enumerate(messages):
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            return f"at $[{position}]: not a message: {brief(message)}"
    return True


def instructions_kept(messages: list[Message], history: list[Message]) -> bool | str:
    """Every system message that went in is still there."""
    kept = [text_of(m.get("content")) for m in messages if m["role"] in INSTRUCTION_ROLES]
    for message in history:
        if message["role"] in INSTRUCTION_ROLES:
            wanted = text_of(message.get("content")).strip()
            if wanted and not any(wanted in text for text in kept):
                return f"the instructions are gone: {brief(wanted)}"
    return True


def calls_paired(messages: list[Message]) -> bool | str:
    """Each tool call is answered at once, and each result answers a call."""
    waiting: list[Any] = []
    for position, message in enumerate(messages):
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                return f"at $[{position}]: result {message.get('tool_call_id')!r} has no call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return f"at $[{position}]: call {waiting[0]!r} has no result"
        else:
            waiting = [call.get("id") for call in message.get("tool_calls") or ()]
    return f"call {waiting[0]!r} has no result" if waiting else True


def arguments_parse(reply: Message) -> bool | str:
    """The arguments of each tool call are one JSON object."""
    for position, call in enumerate(reply.get("tool_calls") or ()):
        arguments = call["function"]["arguments"]
        try:
            parsed = json.loads(arguments)
        except (TypeError, ValueError):
            parsed = None
        if not isinstance(parsed, dict):
            return f"at $.tool_calls[{position}]: not one JSON object: {brief(arguments)}"
    return True
