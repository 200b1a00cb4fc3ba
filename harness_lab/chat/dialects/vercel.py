"""The Vercel AI SDK's model messages: `tool-call` and `tool-result` parts."""

from collections.abc import Iterator
from typing import Any

from harness_lab.chat.dialect import Dialect
from harness_lab.chat.model import RawMessage, content_text, field, tool_message

_CALL, _RESULT = "tool-call", "tool-result"


def _restated(message: Any) -> Iterator[Any]:
    parts = content if isinstance(content := field(message, "content"), list) else []
    kinds = [field(part, "type") for part in parts]
    role = field(message, "role")
    if role == "tool" and kinds and all(kind == _RESULT for kind in kinds):
        yield from map(_result, parts)
    elif role == "assistant" and _CALL in kinds:
        # A result in the reply itself is that of a tool which the provider ran.
        kept = (part for part in parts if field(part, "type") != _RESULT)
        yield {**message, "content": list(map(_block, kept))}
    else:
        yield message


def _block(part: Any) -> Any:
    if field(part, "type") != _CALL:
        return part
    return {
        "type": "server_tool_use" if part.get("providerExecuted") else "tool_use",
        "id": part.get("toolCallId"),
        "name": part.get("toolName"),
        "input": part.get("input", part.get("args")),
    }


def _result(part: RawMessage) -> RawMessage:
    """Version 4 has a bare `result`, and later ones an `output` with a type and a value."""
    output: Any = part.get("output", part.get("result"))
    kind = field(output, "type") if "output" in part else None
    value = output.get("value", output) if kind else output
    content = value if kind == "content" else content_text(value)
    result = tool_message(part.get("toolCallId"), part.get("toolName"), content)
    failed = part.get("isError") or kind in ("error-text", "error-json")
    return {**result, "is_error": True} if failed else result


DIALECT = Dialect(
    restate_messages=lambda messages: [each for m in messages for each in _restated(m)]
)
