"""LangChain messages as chat dicts, and back."""

import json
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langgraph.types import Send

from harness_lab.adapters.attached.views import (
    Lens,
    MessageView,
    ShownCall,
    altered,
    assistant_turn,
    replaced_within,
    tool_result,
)
from harness_lab.chat.messages import field, role_of, text_of
from harness_lab.chat.model import CALLS

_CLASS_OF_ROLE: dict[str, type[BaseMessage]] = {
    "system": SystemMessage,
    "user": HumanMessage,
    "assistant": AIMessage,
    "tool": ToolMessage,
}


def show_message(native: BaseMessage) -> Any:
    content: Any = native.content
    blocks = [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []
    if blocks or content == []:
        content = text_of(content)
    if isinstance(native, ToolMessage):
        return tool_result(native, native.tool_call_id, content, native.status == "error")
    if isinstance(native, AIMessage):
        others = [str(block.get("type")) for block in blocks]
        return assistant_turn(native, [content], _calls_of(native), others)
    role = native.role if isinstance(native, ChatMessage) else role_of(native) or native.type
    return MessageView.of(native, role, content)


def _calls_of(reply: AIMessage) -> list[Any]:
    # A chunk's `tool_calls` have had their cut JSON repaired.
    calls = getattr(reply, "tool_call_chunks", None) or reply.tool_calls + reply.invalid_tool_calls
    return [
        ShownCall(call.get("id"), call.get("name"), call.get("args"))
        if isinstance(call, dict)
        else call
        for call in calls
    ]


def restore_message(message: MessageView) -> Any:
    if message.is_intact:
        return message.native
    role, native = message.get("role"), message.native
    fields: dict[str, Any] = {}
    if is_new := message.changed("role"):
        kind = _CLASS_OF_ROLE.get(role) if isinstance(role, str) else None
        native = (kind or ChatMessage).model_construct(content="", id=field(native, "id"))
        fields = {} if kind else {"role": role}
    if is_new or message.changed("content"):
        fields["content"] = message.get("content") or ""
    if isinstance(native, ToolMessage):
        fields["tool_call_id"] = message.answered_call
        fields["status"] = "error" if message.get("is_error") else "success"
    if isinstance(native, AIMessage) and (is_new or message.has_other_calls):
        fields |= _call_fields(message.calls, native)
    return altered(native, **fields)


def _call_fields(calls: list[Any], native: AIMessage) -> dict[str, Any]:
    """Sorted as the model clients do: arguments that do not parse make an invalid call."""
    valid, invalid = [], []
    for call in calls:
        if not isinstance(call, ShownCall):
            valid.append(call)
        elif (args := _parsed(call.arguments)) is not None:
            valid.append({"id": call.id, "name": call.name, "args": args, "type": "tool_call"})
        else:
            broken = {"id": call.id, "name": call.name, "args": call.arguments, "error": None}
            invalid.append({**broken, "type": "invalid_tool_call"})
    # Some clients keep a second copy of the calls, and would send that one.
    extras = {k: v for k, v in native.additional_kwargs.items() if k != CALLS}
    return {CALLS: valid, "invalid_tool_calls": invalid, "additional_kwargs": extras}


def _parsed(arguments: Any) -> dict[str, Any] | None:
    try:
        parsed = json.loads(arguments or "{}")
    except (TypeError, ValueError):
        return None
    return parsed if isinstance(parsed, dict) else None


def show(value: Any) -> Any:
    """Any value, with the messages in it shown."""

    def swap(part: Any) -> Any:
        return show_message(part) if isinstance(part, BaseMessage) else _in_send(part, show)

    return replaced_within(value, swap)


def restore(view: Any, _native: Any = None) -> Any:
    def swap(part: Any) -> Any:
        if isinstance(part, list) and any(isinstance(item, MessageView) for item in part):
            return [restore(MessageView.around(m) if isinstance(m, dict) else m) for m in part]
        return restore_message(part) if isinstance(part, MessageView) else _in_send(part, restore)

    return replaced_within(view, swap)


def _in_send(part: Any, convert: Any) -> Any:
    if isinstance(part, Send) and (arg := convert(part.arg)) is not part.arg:
        return Send(part.node, arg)
    return part


def _show_result(result: Any) -> Any:
    generations = result.generations if isinstance(result, ChatResult) else None
    return show(generations[0].message) if generations else result


def _restore_result(view: Any, native: Any) -> Any:
    if not isinstance(view, dict):
        return view
    reply = restore_message(MessageView.around(view))
    generation = ChatGeneration.model_construct(message=reply, text=text_of(reply.content))
    return ChatResult.model_construct(
        generations=[generation], llm_output=field(native, "llm_output")
    )


def _show_chunks(chunks: list[Any]) -> Any:
    if chunks and all(isinstance(chunk, ChatGenerationChunk) for chunk in chunks):
        return show((chunks[0] + chunks[1:]).message)
    return chunks


def _restore_chunks(view: Any, _native: Any) -> list[Any]:
    """A stream carries only text, so whatever else is in the view arrives as text."""
    if not isinstance(view, dict):
        return []
    message = MessageView.around(view)
    calls = [call for call in message.calls if isinstance(call, ShownCall)]
    chunk = AIMessageChunk(
        content=_text(message.get("content")),
        tool_call_chunks=[
            {"id": _text(c.id), "name": _text(c.name), "args": _text(c.arguments), "index": index}
            for index, c in enumerate(calls)
        ],
        chunk_position="last",
    )
    if message.is_intact and isinstance(message.native, AIMessageChunk):
        chunk = message.native
    return [ChatGenerationChunk(message=chunk)]


def _text(value: Any) -> str:
    return "" if value is None else str(value)


MESSAGES = Lens(show, restore)
CHAT_RESULT = Lens(_show_result, _restore_result)
CHUNKS = Lens(_show_chunks, _restore_chunks)
