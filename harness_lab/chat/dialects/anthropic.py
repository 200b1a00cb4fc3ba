"""Anthropic Messages: calls and results are content blocks, and results have the user's role."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from harness_lab.chat.dialect import Api, CallsSoFar, Dialect
from harness_lab.chat.events import Event, as_text, error_body, json_or_text, pieces_of
from harness_lab.chat.model import (
    EARLY_ENDINGS,
    HOSTED_CALLS,
    Place,
    RawMessage,
    Tool,
    ToolCall,
    field,
    holding,
    tool_message,
)

INSTRUCTIONS_KEY = "system"
CALL = "tool_use"
_RESULT = "tool_result"
# Blocks that the provider reads or runs itself, and that no step of the harness produced.
_HOSTED_CALLS = ("server_tool_use", "mcp_tool_use")
_HOSTED_TOOLS = ("web_search", "web_fetch", "advisor", "tool_search", "mcp", "code_execution")
_PROVIDERS_OWN = (
    *("thinking", "redacted_thinking", "compaction", "fallback", "mcp_tool_listing"),
    # Through Bedrock, a citation that quotes no text.
    "citationsContent",
    *_HOSTED_CALLS,
    *(f"{tool}_tool_result" for tool in _HOSTED_TOOLS),
    *(f"{tool}_code_execution_tool_result" for tool in ("bash", "text_editor")),
)
_GIVEN = ("image", "document", "search_result", "container_upload", "tool_addition", "tool_removal")
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
_ENDINGS = {
    **{own: normal for normal, own in _STOP_REASONS.items()},
    "model_context_window_exceeded": "length",
    "schema_enforcement_failed": "failed",
    "server_timeout": "failed",
    "refusal": "content_filter",
}
_ENDING = ("stop_reason", "stop_sequence")


def _blocks(message: Any, kind: str) -> list[tuple[int, Any]]:
    content = field(message, "content")
    if not isinstance(content, list):
        return []
    return [(at, block) for at, block in enumerate(content) if field(block, "type") == kind]


def _find_calls(message: Any) -> list[Place]:
    return [Place(block, ("content", at), "id") for at, block in _blocks(message, CALL)]


def _read_call(block: Any) -> ToolCall | None:
    if field(block, "type") != CALL:
        return None
    return ToolCall(field(block, "id"), field(block, "name"), field(block, "input"), False)


def _find_results(message: Any, _role: str | None = None) -> list[Place]:
    return [
        Place(block, ("content", at), "tool_use_id", final=field(block, "status") != "running")
        for at, block in _blocks(message, _RESULT)
    ]


def _read_tool(tool: Any) -> Tool | None:
    name, schema = field(tool, "name"), field(tool, "input_schema")
    return Tool(name, schema, bool(field(tool, "strict"))) if name and schema else None


def _to_normal(message: RawMessage, so_far: CallsSoFar) -> list[RawMessage] | None:
    if message.get("role") == "assistant" and isinstance(message.get("content"), list):
        return [_reply(message)]
    if message.get("role") == "user" and _find_results(message):
        return list(_results_and_text(message, so_far))
    return None


def _reply(message: RawMessage) -> RawMessage:
    said = [b for b in message["content"] if field(b, "type") not in (CALL, *_PROVIDERS_OWN)]
    unsaid = [kind for b in message["content"] if (kind := field(b, "type")) in _PROVIDERS_OWN]
    if "tool_calls" in message:
        return holding({**message, "content": said}, unsaid)
    calls = [
        call.in_normal_form() for _, block in _blocks(message, CALL) if (call := _read_call(block))
    ]
    reply: RawMessage = {"role": "assistant", "content": None if calls and not said else said}
    ending = _ENDINGS.get(str(message.get("stop_reason")), message.get("finish_reason"))
    if ending in EARLY_ENDINGS:
        reply["finish_reason"] = ending
    hosted = [field(b, "name") for b in message["content"] if field(b, "type") in _HOSTED_CALLS]
    if acted := [name for name in hosted if not str(name).startswith(("web_", "tool_search"))]:
        reply[HOSTED_CALLS] = acted
    return {**reply, "tool_calls": calls} if calls else holding(reply, unsaid)


def _results_and_text(message: RawMessage, so_far: CallsSoFar) -> Iterator[RawMessage]:
    """The order is kept: text ahead of a result parts it from its call, in either dialect."""
    final = {str(field(p.record, p.id_field)) for p in _find_results(message) if p.final}
    later: list[RawMessage] = []
    for are_results, group in groupby(message["content"], lambda b: field(b, "type") == _RESULT):
        if not are_results:
            yield {"role": "user", "content": list(group)}
            continue
        for block in group:
            call_id = block.get("tool_use_id")
            if block.get("status") == "running" and str(call_id) in final:
                continue
            was_running = str(call_id) in so_far.running
            so_far.running.discard(str(call_id))
            if block.get("status") == "running":
                so_far.running.add(str(call_id))
            if was_running:
                # The normal form has one result for each call, so a later one is said as text.
                later.append({"role": "user", "content": block.get("content", "")})
                continue
            result = tool_message(call_id, so_far.name_of(call_id), block.get("content", ""))
            failed = block.get("is_error") or block.get("status") == "failed"
            yield {**result, "is_error": True} if failed else result
    yield from later


def _continues_reply(message: Any) -> bool:
    """The API joins turns of one role that follow each other."""
    is_ours = field(message, "role") == "assistant" and not field(message, "tool_calls")
    return is_ours and bool(_blocks(message, CALL))


def _assemble(events: Sequence[Event]) -> RawMessage:
    """A call's `input` stays text where it does not parse: the SDK would quietly complete it."""
    message: RawMessage = {}
    blocks: dict[Any, RawMessage] = {}
    for data in (event.data for event in events):
        kind = field(data, "type")
        if kind == "message_start":
            message.update(data["message"])
        elif kind == "content_block_start":
            blocks.setdefault(data["index"], dict(data["content_block"]))
        elif kind == "content_block_delta":
            _add_delta(blocks[data["index"]], data["delta"])
        elif kind == "message_delta":
            usage = {**(message.get("usage") or {}), **(data.get("usage") or {})}
            message.update(data["delta"], usage=usage)
        elif kind == "error":
            message["error"] = data.get("error")
    for block in blocks.values():
        if arguments := block.pop("partial_json", ""):
            block["input"] = json_or_text(arguments)
    return {**message, "content": list(blocks.values())}


def _add_delta(block: RawMessage, delta: RawMessage) -> None:
    for key, part in delta.items():
        if key == "citation":
            block["citations"] = [*(block.get("citations") or ()), part]
        elif key != "type" and isinstance(part, str):
            block[key] = (block.get(key) or "") + part


def _spread(message: RawMessage) -> Iterator[Event]:
    yield _event("message_start", message={**message, "content": [], **dict.fromkeys(_ENDING)})
    for index, block in enumerate(message["content"]):
        opening, deltas = _block_in_pieces(block)
        yield _event("content_block_start", index=index, content_block=opening)
        yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield _event("content_block_stop", index=index)
    ending = {key: message.get(key) for key in _ENDING}
    yield _event("message_delta", delta=ending, usage=message.get("usage") or {})
    yield _event("message_stop")


def _block_in_pieces(block: RawMessage) -> tuple[RawMessage, list[RawMessage]]:
    if block.get("type") == "text":
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces_of(block["text"])]
        return {**block, "text": ""}, deltas
    if block.get("type") == "tool_use":
        pieces = pieces_of(as_text(block["input"]))
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        return {**block, "input": {}}, deltas
    return block, []


def _event(kind: str, **fields: Any) -> Event:
    return Event({"type": kind, **fields}, kind)


def _ends_answer(event: Event) -> bool:
    return bool(field(event.data, "type") == "message_delta")


def _with_answer(
    message: RawMessage, text: str, calls: Sequence[ToolCall], finish: str
) -> RawMessage:
    blocks = [block for block in message["content"] if block["type"] not in ("text", "tool_use")]
    if text:
        blocks.append({"type": "text", "text": text})
    blocks += [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in calls
    ]
    return {**message, "content": blocks, "stop_reason": _STOP_REASONS.get(finish, finish)}


def _on_one_index(events: Sequence[Event]) -> Sequence[Event]:
    """Changes the events that it is given. Index 0 is that of the first call."""
    calls = [
        event.data["index"]
        for event in events
        if field(field(event.data, "content_block"), "type") == "tool_use"
    ]
    for event in events:
        if field(event.data, "type") == "content_block_delta" and event.data["index"] in calls:
            event.data["index"] = calls[0]
    return events


DIALECT = Dialect(
    messages_key="messages",
    instructions_keys=(INSTRUCTIONS_KEY,),
    read_tool=_read_tool,
    offers_unnamed=lambda tool: "toolset" in str(field(tool, "type")),
    text_parts=("text",),
    other_parts=(CALL, _RESULT, *_PROVIDERS_OWN, *_GIVEN),
    continues_reply=_continues_reply,
    find_calls=_find_calls,
    read_call=_read_call,
    find_results=_find_results,
    to_normal=_to_normal,
    finish_key="stop_reason",
    rules_out_calls=lambda finish_reason, _request: finish_reason == _STOP_REASONS["stop"],
    endings=_ENDINGS,
    api=Api(
        name="anthropic",
        recognizes=lambda data: (
            field(data, "type") in ("message", "message_start", "ping", "error")
        ),
        assemble=_assemble,
        spread=_spread,
        ends_answer=_ends_answer,
        with_answer=_with_answer,
        on_one_index=_on_one_index,
        ends_stream=lambda event: bool(field(event.data, "type") == "message_stop"),
        error_event=Event(error_body("overloaded_error", "Overloaded"), "error"),
    ),
)
