"""OpenInference: `openinference.span.kind`, indexed messages, and the raw input and output."""

from typing import Any

from harness_lab.chat.logs.calls import Convention, Kind, RecordedCall
from harness_lab.chat.logs.span_content import (
    HIDDEN,
    read_keys,
    read_reply,
    read_request,
    read_result,
)
from harness_lab.chat.logs.spans import Span, indexed, structured
from harness_lab.chat.model import RawMessage, content_text, field, tool_call

_KINDS: dict[str, Kind] = {"LLM": "model", "TOOL": "tool", "AGENT": "agent", "CHAIN": "workflow"}
_OTHER_CONTENT = ("image", "audio", "video", "file", "document", "reasoning", "thinking")
_HINT = (
    "unset the OPENINFERENCE_HIDE_* variables for inputs and outputs, "
    "and the hide_* options of TraceConfig"
)


def _read(span: Span) -> RecordedCall | None:
    kind = _KINDS.get(str(span.first("openinference.span.kind")).upper())
    # The kind may be among the attributes that were dropped.
    if span.is_cut and span.first("openinference.span.kind") is None:
        kind = "model" if span.indexed("llm.input_messages") else None
    if kind is None:
        return None
    call = RecordedCall(kind, span, content_hint=_HINT)
    if kind == "model":
        _read_model_call(call, span)
    elif kind == "tool":
        call.tool = span.first("tool.name") or span.name
        call.call_id = span.first("tool.id", "tool_call.id", "gen_ai.tool.call.id")
        call.arguments = None if (given := span.first("input.value")) in HIDDEN else given
        read_result(call, span.first("output.value"))
    return call


def _read_model_call(call: RecordedCall, span: Span) -> None:
    tools = [structured(tool.get("tool.json_schema")) for tool in span.indexed("llm.tools")]
    read_keys(call, {"tools": [tool for tool in tools if isinstance(tool, dict)]})
    read_keys(call, span.first("llm.invocation_parameters"))
    body, completion = structured(span.first("input.value")), span.first("output.value")
    sent, said = span.indexed("llm.input_messages"), span.indexed("llm.output_messages")
    # The SDK keeps 128 attributes, so a long history may be whole only in the raw input.
    if sent and not span.is_cut:
        read_request(call, [_message(call, flat) for flat in sent])
        if field(body, "model") and call.is_continuation is None:
            call.is_continuation = False
    elif isinstance(body, dict | list) or not span.is_cut:
        read_request(call, body)
    if said and not span.is_cut:
        # Several messages are the items of one reply, unless the completion has choices.
        said = said[:1] if field(structured(completion), "choices") else said
        read_reply(call, [_message(call, flat) for flat in said], span.first("llm.finish_reason"))
        call.response_id = field(structured(completion), "id")
    else:
        read_reply(call, completion)


def _message(call: RecordedCall, flat: dict[str, Any]) -> RawMessage:
    texts = [flat["message.content"]] if "message.content" in flat else []
    calls = [_call(each, "tool_call") for each in indexed(flat, "message.tool_calls")]
    for part in indexed(flat, "message.contents"):
        kind = part.get("message_content.type", "text")
        if kind == "text":
            texts.append(part.get("message_content.text", ""))
        elif kind == "tool_use":
            again = _call(part, "tool_call")
            calls += [again] if again["function"]["name"] and again not in calls else []
        elif kind not in _OTHER_CONTENT:
            call.unknown.append(str(kind))
    message: RawMessage = {
        # Anthropic's results are in the user's role.
        "role": "tool" if "message.tool_call_id" in flat else flat.get("message.role", "assistant"),
        "content": "".join(dict.fromkeys(map(content_text, texts))) or (None if calls else ""),
    }
    if calls:
        message["tool_calls"] = calls
    if name := flat.get("message.function_call_name"):
        arguments = flat.get("message.function_call_arguments_json", "{}")
        message["function_call"] = {"name": name, "arguments": arguments}
    named = (key for key in ("tool_call_id", "name") if f"message.{key}" in flat)
    return message | {key: flat[f"message.{key}"] for key in named}


def _call(flat: dict[str, Any], prefix: str) -> RawMessage:
    arguments = content_text(flat.get(f"{prefix}.function.arguments") or {})
    return tool_call(flat.get(f"{prefix}.id"), flat.get(f"{prefix}.function.name"), arguments)


CONVENTION = Convention("OpenInference", _read)
