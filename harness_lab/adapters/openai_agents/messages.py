"""Responses items as chat dicts, and back. The items of one reply are one chat message."""

from itertools import groupby
from typing import Any

from agents import HandoffInputData, ItemHelpers, ModelResponse, Usage
from agents.run_config import ModelInputData
from openai.types.responses import (
    Response,
    ResponseCompletedEvent,
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)

from harness_lab.adapters.attached.views import (
    Lens,
    MessageView,
    ShownCall,
    altered,
    assistant_turn,
    tool_result,
)
from harness_lab.chat.dialects.openai_responses import (
    CALL,
    MESSAGE,
    RESULT,
    belongs_to_reply,
    call_item,
    kind_of,
    reply_contents,
    result_item,
)
from harness_lab.chat.model import CALLS, ToolCall, text_of


def show_items(items: Any) -> Any:
    if isinstance(items, str):
        items = ItemHelpers.input_to_new_input_list(items)
    if not isinstance(items, list | tuple):
        return items
    shown: list[Any] = []
    for is_reply, group in groupby(items, belongs_to_reply):
        together = list(group)
        shown += [_show_reply(together)] if is_reply else map(_show_item, together)
    return shown


def _show_item(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    if item.get("type") == RESULT:
        return tool_result([item], item.get("call_id"), _text(item.get("output")))
    return MessageView.of([item], item.get("role"), _text(item.get("content")))


def _text(content: Any) -> Any:
    is_parts = isinstance(content, list) and not any(isinstance(part, str) for part in content)
    return text_of(content) if is_parts else content


def _show_reply(items: list[Any]) -> Any:
    texts, found, others = reply_contents(items)
    calls = [ShownCall(c.id, c.name, c.arguments) if isinstance(c, ToolCall) else c for c in found]
    return assistant_turn(items, texts, calls, others)


def restore_items(view: Any, _native: Any = None) -> Any:
    if not isinstance(view, list):
        return view
    return [
        item
        for entry in view
        for item in (_items_of(MessageView.around(entry)) if isinstance(entry, dict) else [entry])
    ]


def _items_of(message: MessageView) -> list[Any]:
    if message.is_intact:
        return list(message.native)
    role, content = message.get("role"), message.get("content")
    if role == "assistant" or CALLS in message:
        return _reply_items(message, as_input=True)
    if role == "tool":
        return [result_item(message.answered_call, content)]
    return [{"role": role, "content": content}]


def _reply_items(message: MessageView, as_input: bool) -> list[Any]:
    native = message.native or []
    said = [item for item in native if kind_of(item) == MESSAGE]
    calls = [item for item in native if kind_of(item) == CALL]
    others = [item for item in native if kind_of(item) not in (MESSAGE, CALL)]
    role, content = message.get("role"), message.get("content")
    if message.changed("content") or message.changed("role"):
        has_words = content is not None or role != "assistant"
        said = [_said(role, content or "", as_input)] if has_words else []
    if message.has_other_calls:
        calls = [_called(c, as_input) if isinstance(c, ShownCall) else c for c in message.calls]
    return [*others, *said, *calls]


def _said(role: Any, text: Any, as_input: bool) -> Any:
    if as_input:
        return {"role": role, "content": text}
    part = ResponseOutputText(type="output_text", text="", annotations=[])
    message = ResponseOutputMessage(
        id="__fake_id__", type="message", role="assistant", status="completed", content=[]
    )
    return altered(message, role=role, content=[altered(part, text=text)])


def _called(call: ShownCall, as_input: bool) -> Any:
    item = call_item(*call)
    return item if as_input else altered(ResponseFunctionToolCall(**call_item("", "", "")), **item)


def _output_of(view: dict[str, Any]) -> list[Any]:
    message = MessageView.around(view)
    return list(message.native) if message.is_intact else _reply_items(message, as_input=False)


def _show_response(response: Any) -> Any:
    return _show_reply(response.output) if isinstance(response, ModelResponse) else response


def _restore_response(view: Any, native: Any) -> Any:
    if not isinstance(view, dict):
        return view
    return altered(native or ModelResponse([], Usage(), None), output=_output_of(view))


def _completed(events: Any) -> Any:
    return next((e for e in events or () if isinstance(e, ResponseCompletedEvent)), None)


def _show_events(events: list[Any]) -> Any:
    last = _completed(events)
    return last and _show_reply(last.response.output)


def _restore_events(view: Any, native: Any) -> list[Any]:
    """Only the event that the SDK acts on. Without a reply, the stream ends early."""
    if not isinstance(view, dict):
        return []
    last = _completed(native) or ResponseCompletedEvent.model_construct(
        type="response.completed", sequence_number=0, response=Response.model_construct(id="")
    )
    return [altered(last, response=altered(last.response, output=_output_of(view)))]


def show_model_input(data: Any) -> Any:
    if not isinstance(data, ModelInputData):
        return data
    items = show_items(data.input)
    if data.instructions is None or not isinstance(items, list):
        return items
    return [MessageView.of(None, "system", data.instructions), *items]


def _restore_model_input(view: Any, _native: Any) -> Any:
    """The instructions are the one message that shows no item."""
    if not isinstance(view, list):
        return view
    first = view[0] if view else None
    if isinstance(first, MessageView) and first.native is None and first.get("role") == "system":
        return ModelInputData(restore_items(view[1:]), first.get("content"))
    return ModelInputData(restore_items(view), None)


def _show_handoff(data: Any) -> Any:
    if not isinstance(data, HandoffInputData):
        return data
    earlier = data.input_history
    history = ItemHelpers.input_to_new_input_list(earlier) if isinstance(earlier, str) else earlier
    newest = data.new_items if data.input_items is None else data.input_items
    sent = [
        item for item in (*data.pre_handoff_items, *newest) if item.type != "tool_approval_item"
    ]
    return show_items([*history, *(item.to_input_item() for item in sent)])


def _restore_handoff(view: Any, native: Any) -> Any:
    if not isinstance(view, list):
        return view
    return (native or HandoffInputData((), (), ())).clone(
        input_history=tuple(restore_items(view)), pre_handoff_items=(), input_items=()
    )


RESPONSE = Lens(_show_response, _restore_response)
EVENTS = Lens(_show_events, _restore_events)
MODEL_INPUT = Lens(show_model_input, _restore_model_input)
HANDOFF = Lens(_show_handoff, _restore_handoff)
