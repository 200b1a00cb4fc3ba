"""The content of a GenAI span as OpenAI chat messages."""

from collections.abc import Iterator
from typing import Any

from harness_lab.chat.messages import Message, field, role_of
from harness_lab.logs.dialects import as_text, chat_messages, tool_call, tool_message
from harness_lab.logs.otlp import Span
from harness_lab.values.parts import embedded_json

# With content turned off, a span may still list its parts, without any of these keys.
_CONTENT_KEYS = frozenset({"content", "arguments", "result", "response"})


def request_of(span: Span) -> list[Message] | None:
    """What the model was sent. None where the span has no content, or only a cut piece of it."""
    listed = structured(span, "gen_ai.input.messages")
    if not isinstance(listed, list) or not any(map(_has_content, listed)):
        return None
    instructions = structured(span, "gen_ai.system_instructions")
    if isinstance(instructions, str):
        instructions = [{"type": "text", "content": instructions}]
    leading = [{"role": "system", "parts": instructions}] if instructions else []
    return [message for entry in leading + listed for message in _messages(entry)]


def reply_of(span: Span) -> Message | None:
    listed = structured(span, "gen_ai.output.messages")
    if not isinstance(listed, list) or not listed or not _has_content(listed[0]):
        return None
    reply = next((m for m in _messages(listed[0]) if m["role"] == "assistant"), None)
    reasons = span.attributes.get("gen_ai.response.finish_reasons")
    reason = reasons[0] if reasons and isinstance(reasons, list) else None
    if reply and (listed[0].get("finish_reason") or reason) in ("length", "max_tokens"):
        reply["finish_reason"] = "length"
    return reply


def structured(span: Span, name: str) -> Any:
    """An attribute that may be stored as it is or as JSON text."""
    value = span.attributes.get(name)
    parsed = embedded_json(value)
    return value if parsed is None else parsed


def _has_content(entry: Any) -> bool:
    parts = field(entry, "parts")
    if not isinstance(parts, list):
        return bool(field(entry, "content") or field(entry, "tool_calls"))
    return any(isinstance(part, dict) and not _CONTENT_KEYS.isdisjoint(part) for part in parts)


def _messages(entry: Any) -> Iterator[Message]:
    role, listed = role_of(entry), field(entry, "parts")
    if role is None:
        return
    if not isinstance(listed, list):  # Some instrumentations store the provider's own messages.
        yield from chat_messages([entry])
        return
    parts = [part for part in listed if isinstance(part, dict)]
    results = [part for part in parts if part.get("type") == "tool_call_response"]
    for part in results:
        content = part.get("response", part.get("result", ""))
        yield tool_message(part.get("id"), part.get("name"), as_text(content))
    texts = [as_text(part.get("content", "")) for part in parts if part.get("type") == "text"]
    calls = [
        tool_call(part.get("id"), part.get("name"), as_text(part.get("arguments") or {}))
        for part in parts
        if part.get("type") == "tool_call"
    ]
    if calls:
        yield {"role": role, "content": "\n".join(texts) or None, "tool_calls": calls}
    elif texts or not results:
        yield {"role": "user" if role == "tool" else role, "content": "\n".join(texts)}
