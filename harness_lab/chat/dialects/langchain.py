"""LangChain messages: a `type` in place of the role, and calls with parsed `args`."""

from typing import Any

from harness_lab.chat.dialect import CallsSoFar, Dialect
from harness_lab.chat.model import Message, ToolCall, field, tool_message

_ROLE_OF_TYPE = {
    "system": "system",
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "tool": "tool",
}


def _read_call(call: Any) -> ToolCall | None:
    if (arguments := field(call, "args")) is None:
        return None
    return ToolCall(field(call, "id"), field(call, "name"), arguments, False)


def _to_normal(message: Message, so_far: CallsSoFar) -> list[Message] | None:
    role = _ROLE_OF_TYPE.get(str(message.get("type")))
    if role is None or "role" in message:
        return None
    if role == "tool":
        call_id = message.get("tool_call_id")
        result = tool_message(call_id, so_far.name_of(call_id), message.get("content"))
        return [{**result, "is_error": True} if message.get("status") == "error" else result]
    normal = {"role": role, "content": message.get("content")}
    if (listed := message.get("tool_calls")) and isinstance(listed, list):
        normal["tool_calls"] = [
            call.in_normal_form() if (call := _read_call(entry)) else entry for entry in listed
        ]
    return [normal]


DIALECT = Dialect(
    role_of_type=_ROLE_OF_TYPE,
    read_call=_read_call,
    to_normal=_to_normal,
    find_metadata=lambda reply: field(reply, "response_metadata"),
)
