"""OpenTelemetry's GenAI convention, in each place where its versions and producers put content."""

from typing import Any

from harness_lab.chat.dialects import genai
from harness_lab.chat.logs.calls import Convention, Kind, RecordedCall
from harness_lab.chat.logs.span_content import read_keys, read_reply, read_request, read_result
from harness_lab.chat.logs.spans import Event, Span, indexed, structured
from harness_lab.chat.model import RawMessage, content_text, field, tool_call

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "generate_content", "text_completion"), "model"),
    **dict.fromkeys(("call_llm", "completion", "chat.completions"), "model"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
    **dict.fromkeys(("invoke_workflow", "workflow"), "workflow"),
}
_KIND_KEYS = ("gen_ai.operation.name", "llm.request.type", "traceloop.span.kind")
# A span that names no operation is a model call if it has one of these.
_MODEL_KEYS = (
    *("gen_ai.input.messages", "gen_ai.prompt", "gen_ai.prompt.0.role", "gen_ai.prompt.0.content"),
    *("gen_ai.response.finish_reasons", "gcp.vertex.agent.llm_request"),
)
_ROLE_OF_EVENT = {
    f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")
}
_STANDARD_HINT = (
    "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY "
    "and OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
)
# By a piece of the scope's name or of an attribute's.
_HINTS = {
    "pydantic": "pass include_content=True to InstrumentationSettings",
    "gcp.vertex.agent": "set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true",
    **dict.fromkeys(
        ("traceloop.", "llm.request.type", "gen_ai.is_streaming"),
        "set TRACELOOP_TRACE_CONTENT=true",
    ),
}


def _read(span: Span) -> RecordedCall | None:
    named = [str(span.attributes[key]) for key in _KIND_KEYS if key in span.attributes]
    kind = next((_KINDS[name] for name in named if name in _KINDS), None)
    if not named and span.first(*_MODEL_KEYS) is not None:
        kind = "model"
    elif not named and "gen_ai.tool.name" in span.attributes:
        kind = "tool"
    if kind is None:
        return None
    names = " ".join([span.scope, *span.attributes])
    hint = next((hint for sign, hint in _HINTS.items() if sign in names), _STANDARD_HINT)
    call = RecordedCall(kind, span, content_hint=hint)
    if kind == "model":
        _read_model_call(call, span)
    elif kind == "tool":
        _read_tool_call(call, span)
    return call


def _stored(span: Span, *names: str) -> Any:
    """An attribute of the span, or of one of its events."""
    holders = [span.attributes, *(event.attributes for event in span.events)]
    return next((each[name] for name in names for each in holders if name in each), None)


def _events(span: Span) -> list[Event]:
    """The first version of pydantic-ai's instrumentation lists them in an attribute."""
    listed = structured(span.first("events"))
    held = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    return [*span.events, *(Event(str(each.get("event.name")), each) for each in held)]


def _read_model_call(call: RecordedCall, span: Span) -> None:
    functions = [
        {
            **function,
            "parameters": structured(function.get("parameters", function.get("input_schema"))),
        }
        for function in span.indexed("llm.request.functions")
    ]
    read_keys(call, {"tools": _stored(span, "gen_ai.tool.definitions") or functions})
    read_keys(call, span.under("llm.request.") | span.under("gen_ai.request."))
    call.response_id = span.first("gen_ai.response.id")
    read_request(call, _request(span))
    reasons = structured(span.first("gen_ai.response.finish_reasons"))
    read_reply(call, _reply(span), reasons[0] if reasons and isinstance(reasons, list) else None)


def _request(span: Span) -> Any:
    if (stored := _stored(span, "gen_ai.input.messages")) is not None:
        listed = structured(stored)
        # What does not parse was cut at the SDK's limit on an attribute's length.
        if not isinstance(listed, list) or not any(map(_has_content, listed)):
            return None
    elif flat := span.indexed("gen_ai.prompt"):
        listed = [] if span.is_cut else [_from_flat(each, "user") for each in flat]
    else:
        events = [event for event in _events(span) if event.name in _ROLE_OF_EVENT]
        listed = [_from_event(event, _ROLE_OF_EVENT[event.name]) for event in events]
        if not listed:
            return _stored(span, "gen_ai.prompt", "gcp.vertex.agent.llm_request")
    instructions = structured(_stored(span, "gen_ai.system_instructions"))
    leading = [genai.instructions_message(instructions)] if instructions and listed else []
    return leading + listed


def _reply(span: Span) -> Any:
    if (stored := _stored(span, "gen_ai.output.messages")) is not None:
        listed = structured(stored)
        has_reply = isinstance(listed, list) and listed and _has_content(listed[0])
        return listed[:1] if has_reply else None
    if flat := span.indexed("gen_ai.completion"):
        # OpenLLMetry gives each block of an Anthropic reply an index, and each of OpenAI's choices.
        are_choices = all("finish_reason" in each for each in flat)
        said = [_from_flat(each, "assistant") for each in flat[: 1 if are_choices else None]]
        return [message for message in said if _has_content(message)]
    if choice := next((event for event in _events(span) if event.name == "gen_ai.choice"), None):
        return [message] if _has_content(message := _from_event(choice, "assistant")) else None
    if (output := span.first("gen_ai.output")) is not None:
        return _any_agent_reply(output)
    return _stored(span, "gen_ai.completion", "gcp.vertex.agent.llm_response")


def _has_content(entry: Any) -> bool:
    if genai.has_parts(entry):
        return genai.parts_have_content(entry)
    return bool(field(entry, "content") or field(entry, "tool_calls"))


def _from_flat(flat: dict[str, Any], role: str) -> RawMessage:
    message: RawMessage = {
        key: flat[key] for key in ("tool_call_id", "finish_reason") if key in flat
    }
    message |= {"role": flat.get("role") or role, "content": _blocks_or_text(flat.get("content"))}
    if message["role"] == "thinking":
        return {"role": "assistant", "content": None}
    calls = [
        tool_call(
            each.get("id"),
            each.get("name", each.get("function.name")),
            content_text(each.get("arguments", each.get("function.arguments")) or {}),
        )
        for each in indexed(flat, "tool_calls")
    ]
    if calls and isinstance(blocks := message["content"], list):
        message["content"] = "".join(str(block.get("text", "")) for block in blocks) or None
    return {**message, "tool_calls": calls} if calls else message


def _from_event(event: Event, role: str) -> RawMessage:
    body = structured(event.attributes.get("gen_ai.event.content"))
    body = body if isinstance(body, dict) else event.attributes
    inner = structured(body.get("message"))
    given = inner if isinstance(inner, dict) else {"content": body.get("message"), **body}
    message = {"role": role, "content": _blocks_or_text(given.get("content"))}
    if calls := structured(given.get("tool_calls")):
        message["tool_calls"] = calls
    if role == "tool" and (call_id := given.get("id", given.get("tool_call_id"))):
        message["tool_call_id"] = call_id
    elif role == "tool" and isinstance(message["content"], list):
        # Results in blocks name their own calls.
        message["role"] = "user"
    if "finish_reason" in body:
        message["finish_reason"] = body["finish_reason"]
    return message


_BLOCK_TYPES = ("text", "tool_use", "tool_result", "thinking", "image", "image_url", "input_text")
_BEDROCK_BLOCKS = frozenset({"text", "toolUse", "toolResult", "reasoningContent"})


def _blocks_or_text(content: Any) -> Any:
    """A message's blocks are stored as JSON text, and so is a result that is a list of records."""
    blocks = structured(content)
    if not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        return None if content == "null" else content
    are_blocks = any(
        block.get("type") in _BLOCK_TYPES or (len(block) == 1 and _BEDROCK_BLOCKS & block.keys())
        for block in blocks
    )
    return blocks if are_blocks else content_text(content)


def _any_agent_reply(output: Any) -> list[RawMessage]:
    listed = structured(output)
    if isinstance(listed, list) and listed and all(field(each, "tool.name") for each in listed):
        calls = [
            tool_call(None, each["tool.name"], content_text(each.get("tool.args") or {}))
            for each in listed
        ]
        return [{"role": "assistant", "content": None, "tool_calls": calls}]
    return [{"role": "assistant", "content": content_text(output)}]


def _read_tool_call(call: RecordedCall, span: Span) -> None:
    call.tool = span.first("gen_ai.tool.name", "traceloop.entity.name") or span.name
    call.call_id = span.first("gen_ai.tool.call.id")
    call.arguments = span.first(
        *("gen_ai.tool.call.arguments", "tool_arguments", "gen_ai.tool.args"),
        *("gcp.vertex.agent.tool_call_args", "traceloop.entity.input"),
    )
    result = span.first("gen_ai.tool.call.result", "tool_response", "gen_ai.output")
    # ADK writes an empty object where content is turned off.
    if result is None and (response := span.first("gcp.vertex.agent.tool_response")) != "{}":
        result = response
    read_result(call, result)


CONVENTION = Convention("GenAI", _read, rank=1)
