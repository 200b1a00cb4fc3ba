"""A call as Langfuse and LangSmith keep it: its kind, its input and its output, as they came."""

from typing import Any

from harness_lab.chat.logs.calls import Convention, RecordedCall
from harness_lab.chat.logs.span_content import read_keys, read_reply, read_request, read_result
from harness_lab.chat.logs.spans import Span, structured
from harness_lab.chat.model import field

_KIND = "harness_lab.kind"


def attributes_of(
    kind: str | None, given: Any, returned: Any, parameters: Any, labels: dict[str, Any]
) -> dict[str, Any]:
    """The attributes of a span in this convention. `labels` say whose run it is."""
    plain = {name: value for name, value in labels.items() if isinstance(value, str | int)}
    content = {"input.value": given, "output.value": returned, "parameters.input.value": parameters}
    return {**plain, _KIND: kind, **content}


def _read(span: Span) -> RecordedCall | None:
    if (kind := span.first(_KIND)) not in ("model", "tool", "agent", "workflow"):
        return None
    call = RecordedCall(kind, span, content_hint="record inputs and outputs")
    given, returned = span.first("input.value"), span.first("output.value")
    if kind == "model":
        read_request(call, _without_tools(call, structured(given)))
        read_keys(call, span.first("parameters.input.value"))
        _read_any_reply(call, returned)
    elif kind == "tool":
        call.tool, call.call_id, call.arguments = span.name, span.first("tool_call_id"), given
        read_result(call, returned)
    return call


def _without_tools(call: RecordedCall, given: Any) -> Any:
    """Langfuse's LangChain handler lists each tool's definition as a message of the role `tool`."""
    if not isinstance(given, list):
        return given
    tools = [each for each in given if field(each, "role") == "tool" and _defines_tool(each)]
    read_keys(call, {"tools": [each["content"] for each in tools]})
    return [each for each in given if each not in tools]


def _defines_tool(message: dict[str, Any]) -> bool:
    content = message.get("content")
    keys = ("function", "input_schema", "parameters")
    is_definition = isinstance(content, dict) and any(key in content for key in keys)
    return is_definition and "tool_call_id" not in message


def _read_any_reply(call: RecordedCall, returned: Any) -> None:
    """Text that holds JSON is the model's answer, unless that JSON is a completion."""
    known = len(call.unknown)
    read_reply(call, returned)
    is_answer = isinstance(returned, str) and not any(word in returned for word in _CALL_WORDS)
    if call.reply is None and is_answer and call.unknown[known:]:
        del call.unknown[known:]
        read_reply(call, [{"role": "assistant", "content": returned}])


_CALL_WORDS = ("tool_call", "toolCall", "tool_use", "toolUse", "tool-call", "function_call")

CONVENTION = Convention("plain", _read)
