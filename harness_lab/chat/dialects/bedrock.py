"""Amazon Bedrock Converse: Anthropic's turns, with each block under a key in place of a `type`."""

from typing import Any

from harness_lab.chat.dialect import Dialect
from harness_lab.chat.model import RawMessage, content_text, field

_UNSAID = ("cachePoint", "reasoningContent")
_OTHER_NAMES = {
    "searchResult": "search_result",
    "toolAddition": "tool_addition",
    "toolRemoval": "tool_removal",
}
_SETTINGS_KEYS = ("inferenceConfig", "additionalModelRequestFields")
_FAILURES = ("malformed_model_output", "malformed_tool_use")


def _is_block(block: Any) -> bool:
    return isinstance(block, dict) and len(block) == 1 and "type" not in block


def typed_message(message: Any) -> Any:
    """A turn with Anthropic's blocks. Any other value stays as it is."""
    content = field(message, "content")
    is_turn = field(message, "role") in ("system", "user", "assistant")
    if not is_turn or not isinstance(content, list) or not any(map(_is_block, content)):
        return message
    # A result in the reply itself is that of a tool which the provider ran.
    unsaid = (*_UNSAID, "toolResult") if message["role"] == "assistant" else _UNSAID
    kept = (block for block in content if not _is_block(block) or next(iter(block)) not in unsaid)
    return {**message, "content": list(map(_typed, kept))}


def _typed(block: Any) -> Any:
    if not _is_block(block):
        return block
    ((kind, body),) = block.items()
    if kind == "toolUse":
        return {
            "type": field(body, "type") or "tool_use",
            "id": field(body, "toolUseId"),
            "name": field(body, "name"),
            "input": field(body, "input"),
        }
    if kind == "toolResult":
        content = field(body, "content")
        return {
            "type": "tool_result",
            "tool_use_id": field(body, "toolUseId"),
            "content": list(map(_typed, content)) if isinstance(content, list) else content,
            "is_error": field(body, "status") == "error",
        }
    if (text := _text_in(kind, body)) is not None:
        return {"type": "text", "text": text}
    kind = "image" if kind == "guardContent" else _OTHER_NAMES.get(kind, kind)
    return {"type": kind, "source": body}


def _text_in(kind: str, body: Any) -> Any:
    if kind == "json":
        return content_text(body)
    if kind == "guardContent":
        return field(field(body, "text"), "text")
    if kind == "citationsContent" and isinstance(cited := field(body, "content"), list):
        return "".join(str(field(part, "text") or "") for part in cited)
    return body if kind == "text" else None


def flat_request(request: RawMessage) -> RawMessage:
    """The request with its instructions, tools and settings where Anthropic has them."""
    if "messages" not in request:
        return request
    flat = dict(request)
    for key in _SETTINGS_KEYS:
        if isinstance(flat.get(key), dict):
            flat = {**flat.pop(key), **flat}
    if "modelId" in flat:
        flat.setdefault("model", flat["modelId"])
    if isinstance(flat.get("system"), list):
        flat["system"] = list(map(_typed, flat["system"]))
    config: Any = flat.get("toolConfig")
    if isinstance(listed := field(config, "tools"), list):
        del flat["toolConfig"]
        flat["tools"] = [_tool(tool) for tool in listed if field(tool, "cachePoint") is None]
        if _is_block(choice := config.get("toolChoice")):
            ((kind, body),) = choice.items()
            flat["tool_choice"] = {"type": kind, "name": field(body, "name")}
    return flat


def _tool(tool: Any) -> Any:
    if (hosted := field(tool, "systemTool")) is not None:
        return {"type": field(hosted, "name")}
    if not isinstance(spec := field(tool, "toolSpec"), dict):
        return tool
    rest = {key: part for key, part in spec.items() if key != "inputSchema"}
    return {**rest, "input_schema": field(spec.get("inputSchema"), "json")}


def _restate_completion(completion: RawMessage) -> RawMessage:
    message = field(completion.get("output"), "message")
    if not isinstance(message, dict):
        return completion
    return {**message, "stop_reason": completion.get("stopReason")}


DIALECT = Dialect(
    other_parts=("image", "document", "video", "audio"),
    endings=dict.fromkeys(_FAILURES, "failed"),
    restate_messages=lambda messages: list(map(typed_message, messages)),
    restate_request=flat_request,
    restate_completion=_restate_completion,
)
