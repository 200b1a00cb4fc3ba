"""The content of a GenAI span as messages in the normal form."""

from collections.abc import Iterable
from typing import Any

from harness_lab.chat.dialects import genai
from harness_lab.chat.messages import Message, ending_of, field, role_of
from harness_lab.chat.normal import chat_messages
from harness_lab.chat.request import Parts, instructions_text, recorded_parts
from harness_lab.logs.spans import Span
from harness_lab.values.parts import embedded_json


def request_of(span: Span) -> list[Message] | None:
    """What the model was sent. None where the span has no content, or only a cut piece of it."""
    listed = structured(span, "gen_ai.input.messages")
    if not isinstance(listed, list) or not any(map(_has_content, listed)):
        return None
    instructions = structured(span, "gen_ai.system_instructions")
    leading = [] if instructions in (None, [], {}) else [genai.instructions_message(instructions)]
    return [message for entry in leading + listed for message in _messages(entry)]


def parts_in(span: Span, request: list[Message] | None) -> Parts:
    """The parts of the request that the span kept."""
    prefix = "gen_ai.request."
    keys = {k.removeprefix(prefix): v for k, v in span.attributes.items() if k.startswith(prefix)}
    parts = recorded_parts({**keys, "tools": structured(span, "gen_ai.tool.definitions")})
    instructions = instructions_text(request)
    return {"instructions": instructions, **parts} if instructions else parts


def reply_of(span: Span) -> Message | None:
    listed = structured(span, "gen_ai.output.messages")
    if not isinstance(listed, list) or not listed or not _has_content(listed[0]):
        return None
    reply = next((m for m in _messages(listed[0]) if m["role"] == "assistant"), None)
    reasons = span.attributes.get("gen_ai.response.finish_reasons")
    reason = reasons[0] if reasons and isinstance(reasons, list) else None
    if reply and ending_of({"finish_reason": listed[0].get("finish_reason") or reason}) == "length":
        reply["finish_reason"] = "length"
    return reply


def structured(span: Span, name: str) -> Any:
    """An attribute that may be stored as it is or as JSON text."""
    value = span.attributes.get(name)
    parsed = embedded_json(value)
    return value if parsed is None else parsed


def _has_content(entry: Any) -> bool:
    if genai.has_parts(entry):
        return genai.parts_have_content(entry)
    return bool(field(entry, "content") or field(entry, "tool_calls"))


def _messages(entry: Any) -> Iterable[Message]:
    if (role := role_of(entry)) is None:
        return ()
    # Some instrumentations store the provider's own messages.
    return (
        genai.from_parts(role, entry["parts"]) if genai.has_parts(entry) else chat_messages([entry])
    )
