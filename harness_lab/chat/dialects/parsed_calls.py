"""Chats like OpenAI's whose calls hold parsed arguments: Ollama, chat templates, Inspect AI.

A call may have its name beside its arguments, and no id. Its result then names the tool, or only
follows it. A call in OpenAI's own form is left alone, so that a lost id stays a fault.
"""

from typing import Any

from harness_lab.chat.dialect import Dialect
from harness_lab.chat.model import RawMessage, ToolCall, field


def _parsed_call(entry: Any) -> ToolCall | None:
    function = field(entry, "function")
    holder = function if isinstance(function, dict) else entry
    name = function if isinstance(function, str) else field(holder, "name")
    arguments = next(
        (a for k in ("arguments", "args") if (a := field(holder, k)) is not None), None
    )
    is_openai = holder is function and field(entry, "type") and field(entry, "id")
    if is_openai or not isinstance(name, str) or not isinstance(arguments, dict):
        return None
    return ToolCall(field(entry, "id"), name, arguments, False)


def with_normal_calls(messages: list[Any]) -> list[Any]:
    """The messages with an id on each call and on its result."""
    restated = []
    waiting: list[ToolCall] = []
    for message in messages:
        role = field(message, "role")
        if role == "assistant":
            waiting = []
            restated.append(_reply(message, waiting))
        else:
            restated.append(_result(message, waiting) if role == "tool" and waiting else message)
    return restated


def _reply(message: RawMessage, waiting: list[ToolCall]) -> RawMessage:
    if isinstance(content := message.get("content"), list):
        said = [_part(part) for part in content if field(part, "type") != "reasoning"]
        has_thought = len(said) < len(content)
        message = {**message, "content": said}
        if has_thought and not said:
            message["content"] = [{"type": "thinking"}]
    if not isinstance(listed := message.get("tool_calls"), list):
        return message
    calls = []
    for number, entry in enumerate(listed, 1):
        if call := _parsed_call(entry):
            waiting.append(call._replace(id=call.id or f"{call.name}#{number}"))
        calls.append(waiting[-1].in_normal_form() if call else entry)
    if not waiting:
        return message
    return {**message, "content": message.get("content") or None, "tool_calls": calls}


def _part(part: Any) -> Any:
    """Inspect AI's `tool_use` is a tool that the provider ran, with its result."""
    if field(part, "type") == "tool_use" and "tool_type" in part:
        return {"type": "server_tool_use", "name": part.get("name") or part["tool_type"]}
    return part


def _result(message: RawMessage, waiting: list[ToolCall]) -> RawMessage:
    call_id = message.get("tool_call_id")
    name = message.get("tool_name") or message.get("name") or message.get("function")
    call = next((c for c in waiting if c.id == (call_id or message.get("id"))), None)
    if call is None and not call_id:
        call = next((c for c in waiting if name in (None, c.name)), None)
    if call is None:
        return message
    waiting.remove(call)
    result = {"role": "tool", "tool_call_id": call.id, "name": call.name}
    content, error = message.get("content"), message.get("error")
    if not error and not message.get("is_error"):
        return {**result, "content": content}
    return {**result, "content": content or field(error, "message") or error, "is_error": True}


DIALECT = Dialect(
    # After LangChain, whose calls are of this kind once they are out of their envelopes.
    precedence=3,
    other_parts=("data", "video_url", "audio_url"),
    restate_messages=with_normal_calls,
)
