"""pydantic-ai messages as chat dicts, and back. Each part of a request is one chat message."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from harness_lab.adapters.attached.views import (
    Lens,
    MessageView,
    ShownCall,
    altered,
    assistant_turn,
    tool_result,
)
from harness_lab.chat.messages import field, text_of

_SPOKEN = ("system-prompt", "user-prompt", "tool-return", "retry-prompt", "retry-feedback")
_PART_OF_ROLE: dict[str, Callable[[], Any]] = {
    "system": lambda: SystemPromptPart(""),
    "user": lambda: UserPromptPart(""),
    "tool": lambda: ToolReturnPart("", ""),
}


def is_part(value: Any) -> bool:
    return hasattr(value, "part_kind")


def show_history(history: Any) -> Any:
    if not isinstance(history, list):
        return history
    return [
        shown
        for message in history
        for shown in (_show_request(message) if _is_request(message) else [show_reply(message)])
    ]


def _is_request(message: Any) -> bool:
    return isinstance(message, ModelRequest) and isinstance(message.parts, list | tuple)


def _show_request(request: ModelRequest) -> Iterator[MessageView]:
    """Parts that only the framework reads travel with the part after them."""
    held: list[Any] = []
    for part in request.parts:
        held.append(part)
        if isinstance(part, UserPromptPart) or field(part, "part_kind") in _SPOKEN:
            yield _show_part(altered(request, parts=held), part)
            held = []
    if held:
        yield MessageView.of(altered(request, parts=held), "developer", "")


def _show_part(native: ModelRequest, part: Any) -> MessageView:
    kind = part.part_kind
    if kind == "tool-return":
        failed = part.outcome != "success"
        return tool_result(native, part.tool_call_id, _result_text(part), failed)
    if kind in ("retry-prompt", "retry-feedback"):
        if field(part, "tool_name") is None:
            return MessageView.of(native, "user", part.model_response())
        return tool_result(native, part.tool_call_id, part.model_response(), True)
    role = {"system-prompt": "system", "user-prompt": "user"}.get(kind)
    is_media = role == "user" and isinstance(part.content, list | tuple)
    return MessageView.of(native, role, text_of(part.content) if is_media else part.content)


def _result_text(part: ToolReturnPart) -> str:
    try:
        return part.model_response_str()
    except Exception:
        # A model client would fail on it, but a scripted model need not.
        return repr(part.content)


def show_reply(reply: Any) -> Any:
    if not isinstance(reply, ModelResponse) or not isinstance(reply.parts, list | tuple):
        return reply
    texts = [part.content for part in reply.parts if isinstance(part, TextPart)]
    calls = [
        ShownCall(p.tool_call_id, p.tool_name, p.args or "{}") if isinstance(p, ToolCallPart) else p
        for p in reply.parts
        if isinstance(p, ToolCallPart) or not is_part(p)
    ]
    others = [part.part_kind for part in reply.parts if is_part(part) and part.part_kind != "text"]
    return assistant_turn(reply, texts, calls, others)


def restore_history(view: Any, _native: Any = None) -> Any:
    if not isinstance(view, list):
        return view
    history: list[Any] = []
    for entry in view:
        message = _restore_message(MessageView.around(entry)) if isinstance(entry, dict) else entry
        if history and _is_request(message) and _is_request(history[-1]):
            message = altered(message, parts=[*history.pop().parts, *message.parts])
        history.append(message)
    return history


def _restore_message(message: MessageView) -> Any:
    if message.is_intact:
        return message.native
    role = message.get("role")
    if role == "assistant" or isinstance(message.native, ModelResponse):
        return restore_reply(message)
    request = message.native or ModelRequest(parts=[None])  # type: ignore[list-item]
    *held, part = request.parts
    if message.changed("role") or field(part, "part_kind") not in _SPOKEN:
        make = _PART_OF_ROLE.get(role) if isinstance(role, str) else None
        part = make() if make else altered(UserPromptPart(""), part_kind=None)
    fields = {"content": message.get("content")}
    if role == "tool":
        fields["tool_call_id"] = message.answered_call
    if not (message.changed("role") or message.changed("content")):
        del fields["content"]
    return altered(request, parts=[*held, altered(part, **fields)])


def restore_reply(view: Any, _native: Any = None) -> Any:
    if not isinstance(view, dict):
        return view
    message = MessageView.around(view)
    if message.is_intact:
        return message.native
    native = message.native if isinstance(message.native, ModelResponse) else ModelResponse([])
    texts: list[Any] = [part for part in native.parts if isinstance(part, TextPart)]
    calls: list[Any] = [part for part in native.parts if isinstance(part, ToolCallPart)]
    others = [part for part in native.parts if not isinstance(part, TextPart | ToolCallPart)]
    if message.changed("content"):
        content = message.get("content")
        texts = [] if content is None else [altered(TextPart(""), content=content)]
    if message.has_other_calls:
        calls = [
            _call_part(call) if isinstance(call, ShownCall) else call for call in message.calls
        ]
    kind = "response" if message.get("role") == "assistant" else message.get("role")
    return altered(native, parts=[*others, *texts, *calls], kind=kind)


def _call_part(call: ShownCall) -> Any:
    return altered(ToolCallPart(""), tool_name=call.name, args=call.arguments, tool_call_id=call.id)


HISTORY = Lens(show_history, restore_history)
REPLY = Lens(show_reply, restore_reply)
