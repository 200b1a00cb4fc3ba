"""The Vercel AI SDK's spans, which have GenAI's settings, and their content under `ai.`."""

from harness_lab.chat.logs.calls import Convention, RecordedCall
from harness_lab.chat.logs.span_content import read_keys, read_reply, read_request, read_result
from harness_lab.chat.logs.spans import Span, structured
from harness_lab.chat.model import content_text, field, tool_call

_HINT = "leave recordInputs and recordOutputs on in experimental_telemetry"


def _read(span: Span) -> RecordedCall | None:
    operation = str(span.first("ai.operationId"))
    if operation == "ai.toolCall":
        call = RecordedCall("tool", span, content_hint=_HINT)
        call.tool, call.call_id = span.first("ai.toolCall.name"), span.first("ai.toolCall.id")
        call.arguments = span.first("ai.toolCall.args", "ai.toolCall.input")
        read_result(call, span.first("ai.toolCall.result", "ai.toolCall.output"))
        return call
    if not operation.endswith((".doGenerate", ".doStream")):
        return None
    call = RecordedCall("model", span, content_hint=_HINT)
    read_request(call, span.first("ai.prompt.messages"))
    tools = structured(span.first("ai.prompt.tools"))
    read_keys(call, {"tools": list(map(structured, tools)) if isinstance(tools, list) else None})
    read_keys(call, span.under("gen_ai.request."))
    listed = structured(span.first("ai.response.toolCalls"))
    calls = [
        tool_call(
            field(each, "toolCallId"),
            field(each, "toolName"),
            content_text(field(each, "input") or field(each, "args") or {}),
        )
        for each in (listed if isinstance(listed, list) else ())
    ]
    text = span.first("ai.response.text", "ai.response.object")
    if calls or text is not None:
        reply = {"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {})
        read_reply(call, [reply], span.first("ai.response.finishReason"))
    return call


CONVENTION = Convention("Vercel AI SDK", _read)
