"""OpenTelemetry's GenAI messages: a role, and typed `parts` for text, calls and results."""

from collections.abc import Iterator
from typing import Any

from harness_lab.chat.dialect import CallsSoFar, Dialect
from harness_lab.chat.model import (
    HOSTED_CALLS,
    RawMessage,
    content_text,
    field,
    holding,
    tool_call,
    tool_message,
)

# With content turned off, a span may still list its parts, without any of these keys.
_CONTENT_KEYS = frozenset({"content", "arguments", "result", "response", "uri", "url", "file_id"})
_HOSTED = ("server_tool_call", "server_tool_call_response")
# The convention's own, and then pydantic-ai's.
PART_TYPES = (
    *("text", "tool_call", "tool_call_response", "reasoning", "blob", "file", "uri", *_HOSTED),
    *("thinking", "compaction", "binary", "image-url", "audio-url", "video-url", "document-url"),
)


def has_parts(message: Any) -> bool:
    """Whether a message in a span is in this dialect, and not in the provider's own."""
    return isinstance(field(message, "parts"), list)


def parts_have_content(message: RawMessage) -> bool:
    """False where the instrumentation was told to leave content out."""
    return any(isinstance(p, dict) and not _CONTENT_KEYS.isdisjoint(p) for p in message["parts"])


def instructions_message(instructions: Any) -> RawMessage:
    """The message for instructions that are given as text or as parts."""
    is_text = isinstance(instructions, str)
    parts = [{"type": "text", "content": instructions}] if is_text else instructions
    return {"role": "system", "parts": parts}


def from_parts(role: str, listed: list[Any]) -> Iterator[RawMessage]:
    """The messages in the normal form that one message's parts stand for."""
    given = [part for part in listed if isinstance(part, dict)]
    hosted = [part for part in given if part.get("builtin") or part.get("type") in _HOSTED]
    parts = [part for part in given if part not in hosted]
    results = [part for part in parts if part.get("type") == "tool_call_response"]
    for part in results:
        content = part.get("response", part.get("result", ""))
        yield tool_message(part.get("id"), part.get("name"), content_text(content))
    texts = [content_text(part.get("content", "")) for part in parts if part.get("type") == "text"]
    calls = [
        tool_call(part.get("id"), part.get("name"), content_text(part.get("arguments") or {}))
        for part in parts
        if part.get("type") == "tool_call"
    ]
    names = list(dict.fromkeys(part["name"] for part in hosted if part.get("name")))
    ran = {HOSTED_CALLS: names} if names else {}
    if calls:
        yield {"role": role, "content": "\n".join(texts) or None, "tool_calls": calls, **ran}
    elif texts or not results:
        message = {"role": "user" if role == "tool" else role, "content": "\n".join(texts), **ran}
        others = (part.get("type") for part in given if part.get("type") != "text")
        yield holding(message, others if role == "assistant" else ())


def _to_normal(message: RawMessage, _so_far: CallsSoFar) -> list[RawMessage] | None:
    # Other dialects have `parts` too, with other keys in them.
    is_ours = "content" not in message and has_parts(message) and parts_have_content(message)
    return (
        list(from_parts(message["role"], message["parts"]))
        if is_ours and "role" in message
        else None
    )


DIALECT = Dialect(to_normal=_to_normal)
