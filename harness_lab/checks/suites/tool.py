"""The stock checks of the tool layer: on a result in a chat, and on an MCP server's reply."""

import json
from functools import lru_cache
from typing import Any

from harness_lab.chat.events import json_or_text
from harness_lab.chat.messages import field
from harness_lab.chat.wire.mcp_reply import McpReply
from harness_lab.checks.rules.schema import Schema
from harness_lab.checks.stock import on_output, reason_in, reported_as
from harness_lab.core.errors import UsageError
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief
from harness_lab.core.values.paths import Path


def is_content(content: Any) -> bool | str:
    """A result in a chat is text, or a list of typed parts."""
    is_parts = isinstance(content, list) and all(field(part, "type") for part in content)
    return isinstance(content, str) or is_parts or f"expected text or parts, got {brief(content)}"


@reported_as("is_content")
@on_output
def _sent_as_content(content: Any) -> str | None:
    """Anthropic lets a result have no content. What a request holds, its history may have cut."""
    reason = None if content is None else reason_in(is_content(content))
    return reason and Objection(reason, suspects=("context",))


# For a result that is seen only in the next request.
SENT_RESULT = (_sent_as_content,)


@on_output
def tool_succeeded(reply: McpReply) -> str | None:
    if not isinstance(reply.result, dict):
        return f"JSON-RPC error {brief(reply.error, 160)}"
    return f"the result has isError: {brief(reply.text, 160)}" if reply.is_error else None


@on_output
def stdout_clean(reply: McpReply) -> str | None:
    return f"the server printed {brief(reply.noise[0])}, no message" if reply.noise else None


@on_output
def fits_output_schema(reply: McpReply) -> str | None:
    if not reply.is_complete or reply.output_schema is None:
        return None
    if "structuredContent" not in reply.result:
        return "the tool has an outputSchema, but the result has no structuredContent"
    schema = _compiled(json.dumps(reply.output_schema))
    return schema.objection(reply.structured) if schema else None


@lru_cache(maxsize=256)
def _compiled(schema: str) -> Schema | None:
    """None for a schema that cannot be used here, such as one with a remote `$ref`."""
    try:
        return Schema(json.loads(schema))
    except UsageError:
        return None


@on_output
def parts_agree(reply: McpReply) -> str | None:
    """Judged only where the text is JSON: prose may say anything."""
    texts = [field(block, "text") for block in reply.blocks]
    structured = reply.structured
    if structured is None or not texts or not all(isinstance(text, str) for text in texts):
        return None
    said = list(map(json_or_text, texts))
    # Servers wrap a value that is no object, and give each item of a list a block of its own.
    is_wrapped = isinstance(structured, dict) and list(structured) == ["result"]
    if is_wrapped and texts == [structured["result"]]:
        return None
    if is_wrapped and field(said[0], "result") is None:
        structured = structured["result"]
    if isinstance(structured, list) and len(said) < len(structured):
        # They make no block for a null.
        structured = [item for item in structured if item is not None]
    if isinstance(structured, list) and said == structured:
        return None
    if isinstance(structured, list) and (len(said) > 1 or not isinstance(said[0], list)):
        if len(said) < len(structured) and structured[: len(said)] in (said, texts):
            return f"the text has {len(said)} of the {len(structured)} structured items"
        return _conflict(said, structured, ()) if len(said) == len(structured) else None
    return _conflict(said[0], structured, ()) if len(said) == 1 else None


def _conflict(text: Any, structured: Any, path: Path, *, in_object: bool = False) -> str | None:
    """The first place where both hold a value of one type, and the values differ."""
    if isinstance(text, dict) and isinstance(structured, dict):
        shared, in_object = [key for key in text if key in structured], True
    elif isinstance(text, list) and isinstance(structured, list):
        shared = list(range(len(text))) if len(text) == len(structured) else []
    else:
        comparable = type(text) is type(structured) and (in_object or not isinstance(text, str))
        if not comparable or text == structured:
            return None
        return Objection.at(path, f"{brief(text)} as text, {brief(structured)} structured")
    inner = (_conflict(text[k], structured[k], (*path, k), in_object=in_object) for k in shared)
    return next(filter(None, inner), None)


MCP_RESULT = (tool_succeeded, stdout_clean, fits_output_schema, parts_agree)
