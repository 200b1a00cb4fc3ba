"""LangChain messages: a `type` in place of the role, and calls with parsed `args`."""

from typing import Any

from harness_lab.chat.dialect import CallsSoFar, Dialect
from harness_lab.chat.model import RawMessage, ToolCall, field, holding, tool_call, tool_message

_ROLE_OF_TYPE = {
    "system": "system",
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "tool": "tool",
}
_STORED_ROLES = {**_ROLE_OF_TYPE, "function": "function", "chat": None}
# Blocks that repeat an entry of `tool_calls` or `invalid_tool_calls`, as each provider wrote it.
_COPIES = (
    *("tool_call", "tool_call_chunk", "invalid_tool_call"),
    *("tool_use", "function_call", "custom_tool_call", "computer_call"),
)
_SEARCHES = ("web_search_call", "file_search_call", "server_tool_result", "server_tool_call_chunk")
_UNSAID = ("reasoning", "reasoning_content", *_SEARCHES)
_HOSTED = ("server_tool_call", "mcp_call", "code_interpreter_call", "image_generation_call")


def _read_call(call: Any) -> ToolCall | None:
    if (arguments := field(call, "args")) is None:
        return None
    return ToolCall(field(call, "id"), field(call, "name"), arguments, False)


def _to_normal(message: RawMessage, so_far: CallsSoFar) -> list[RawMessage] | None:
    role = _ROLE_OF_TYPE.get(str(message.get("type")))
    if role is None or "role" in message:
        return None
    if role == "tool":
        call_id = message.get("tool_call_id")
        result = tool_message(call_id, so_far.name_of(call_id), message.get("content"))
        return [{**result, "is_error": True} if message.get("status") == "error" else result]
    normal = {"role": role, "content": message.get("content")}
    if (listed := message.get("tool_calls")) and isinstance(listed, list):
        normal["tool_calls"] = [
            call.in_normal_form() if (call := _read_call(entry)) else entry for entry in listed
        ]
    return [normal]


def _fields_of(stored: Any) -> tuple[str, RawMessage] | None:
    """The type and the fields, also out of `messages_to_dict` and `dumpd`. No class is loaded."""
    if not isinstance(stored, dict):
        return None
    fields: Any
    kind, fields, path = stored.get("type"), stored, stored.get("id")
    if kind == "constructor" and isinstance(path, list) and path:
        kind, fields = path[-1], stored.get("kwargs")
    elif "content" not in stored:
        fields = stored.get("data")
    kind = str(kind).removesuffix("Chunk").removesuffix("Message").lower()
    if kind not in _STORED_ROLES or not isinstance(fields, dict):
        return None
    return None if "role" in stored and stored["role"] not in _STORED_ROLES else (kind, fields)


def _restated(stored: Any) -> Any:
    if (found := _fields_of(stored)) is None:
        return stored
    kind, fields = found
    message = {"role": _STORED_ROLES[kind] or fields.get("role"), "content": fields.get("content")}
    if kind == "ai":
        return _stored_reply(fields)
    if kind in ("tool", "function"):
        message |= {key: fields[key] for key in ("tool_call_id", "name") if fields.get(key)}
    return {**message, "is_error": True} if fields.get("status") == "error" else message


def _stored_reply(fields: RawMessage) -> RawMessage:
    extra, content = fields.get("additional_kwargs"), fields.get("content")
    parsed, unparsed = fields.get("tool_calls"), fields.get("invalid_tool_calls")
    # Before these two keys, calls were kept only as the provider wrote them.
    is_old = parsed is None and unparsed is None
    calls = field(extra, "tool_calls") if is_old else parsed
    if isinstance(unparsed, list) and isinstance(calls, list | None):
        broken = (tool_call(*(field(c, key) for key in ("id", "name", "args"))) for c in unparsed)
        calls = [*(calls or ()), *broken]
    kinds = [field(block, "type") for block in content] if isinstance(content, list) else []
    if isinstance(content, list):
        left_out = _UNSAID if is_old and not calls else (*_UNSAID, *_COPIES)
        content = [_stored_block(b) for b in content if field(b, "type") not in left_out]
    more = {
        "tool_calls": calls,
        "function_call": None if calls else field(extra, "function_call"),
        "refusal": field(extra, "refusal"),
    }
    ending = fields.get("response_metadata")
    if field(ending, "finish_reason") in ("length", "MAX_TOKENS") or "max_tokens" in (
        field(ending, "stop_reason"),
        field(ending, "stopReason"),
    ):
        more["finish_reason"] = "length"
    said = content or (None if calls else "")
    reply = {"role": "assistant", "content": said, **{k: v for k, v in more.items() if v}}
    beside = [key for key in ("reasoning_content", "reasoning", "audio") if field(extra, key)]
    return holding(reply, [*beside, *(kind for kind in kinds if kind in _UNSAID)])


def _stored_block(block: Any) -> Any:
    if isinstance(block, str):
        return {"type": "text", "text": block}
    if (kind := field(block, "type")) in _HOSTED:
        return {"type": "server_tool_use", "name": block.get("name") or kind}
    return block


DIALECT = Dialect(
    other_parts=("image", "audio", "video", "file", "text-plain", "media"),
    restate_messages=lambda messages: list(map(_restated, messages)),
    role_of_type=_ROLE_OF_TYPE,
    read_call=_read_call,
    to_normal=_to_normal,
    find_metadata=lambda reply: field(reply, "response_metadata"),
)
