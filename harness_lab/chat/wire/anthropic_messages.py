"""Anthropic Messages: a message from its stream, and back."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.messages import Message, ToolCall, field
from harness_lab.chat.wire.events import Event, as_text, json_or_text, pieces_of

_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
_ENDING = ("stop_reason", "stop_sequence")


def assemble(events: Sequence[Event]) -> Message:
    """A call's `input` stays text where it does not parse: the SDK would quietly complete it."""
    message: Message = {}
    blocks: dict[Any, Message] = {}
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


def _add_delta(block: Message, delta: Message) -> None:
    for key, part in delta.items():
        if key == "citation":
            block["citations"] = [*(block.get("citations") or ()), part]
        elif key != "type" and isinstance(part, str):
            block[key] = (block.get(key) or "") + part


def spread(message: Message) -> Iterator[Event]:
    yield _event("message_start", message={**message, "content": [], **dict.fromkeys(_ENDING)})
    for index, block in enumerate(message["content"]):
        opening, deltas = _block_in_pieces(block)
        yield _event("content_block_start", index=index, content_block=opening)
        yield from (_event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield _event("content_block_stop", index=index)
    ending = {key: message.get(key) for key in _ENDING}
    yield _event("message_delta", delta=ending, usage=message.get("usage") or {})
    yield _event("message_stop")


def _block_in_pieces(block: Message) -> tuple[Message, list[Message]]:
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


def ends_answer(event: Event) -> bool:
    return bool(field(event.data, "type") == "message_delta")


def with_answer(message: Message, text: str, calls: Sequence[ToolCall], finish: str) -> Message:
    blocks = [block for block in message["content"] if block["type"] not in ("text", "tool_use")]
    if text:
        blocks.append({"type": "text", "text": text})
    blocks += [
        {"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in calls
    ]
    return {**message, "content": blocks, "stop_reason": _STOP_REASONS.get(finish, finish)}


def on_one_index(events: Sequence[Event]) -> Sequence[Event]:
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
