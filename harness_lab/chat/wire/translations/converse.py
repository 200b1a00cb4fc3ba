"""Bedrock's Converse and ConverseStream, read as Anthropic Messages."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.dialects import bedrock
from harness_lab.chat.events import Event
from harness_lab.chat.model import RawMessage, field
from harness_lab.chat.wire.translations.translation import Translation

_USAGE = {
    "inputTokens": "input_tokens",
    "outputTokens": "output_tokens",
    "cacheReadInputTokens": "cache_read_input_tokens",
    "cacheWriteInputTokens": "cache_creation_input_tokens",
}
_EMPTY_MESSAGE = {"type": "message", "role": "assistant", "content": []}


def _request(body: RawMessage) -> RawMessage:
    """A request for a stored prompt may have no messages."""
    messages = list(map(bedrock.typed_message, body.get("messages", ())))
    return bedrock.flat_request({**body, "messages": messages})


def _is_completion(data: Any) -> bool:
    return field(field(data, "output"), "message") is not None and "stopReason" in data


def _completion(completion: RawMessage) -> RawMessage:
    message = completion["output"]["message"]
    thoughts = [{"type": "thinking"} for block in message["content"] if "reasoningContent" in block]
    return {
        **_EMPTY_MESSAGE,
        "content": [*thoughts, *bedrock.typed_message(message)["content"]],
        "stop_reason": completion["stopReason"],
        "usage": _usage(completion),
    }


def _usage(holder: RawMessage) -> RawMessage:
    counts = holder.get("usage") or {}
    return {name: counts[own] for own, name in _USAGE.items() if own in counts}


def _events(events: Sequence[Event]) -> Iterator[Event]:
    """Only a block that is not text is announced, and the usage follows the stop."""
    started = set()
    usage = next((_usage(data) for data, name in events if name == "metadata"), {})
    for data, name in events:
        index = field(data, "contentBlockIndex")
        if name == "messageStart":
            yield _event("message_start", message=_EMPTY_MESSAGE)
        elif name in ("contentBlockStart", "contentBlockDelta"):
            block = data["start" if name == "contentBlockStart" else "delta"]
            if index not in started and (opening := _opening(block)) is not None:
                started.add(index)
                yield _event("content_block_start", index=index, content_block=opening)
            if name == "contentBlockDelta" and (delta := _delta(block)) is not None:
                yield _event("content_block_delta", index=index, delta=delta)
        elif name == "messageStop":
            yield _event("message_delta", delta={"stop_reason": data["stopReason"]}, usage=usage)
            yield _event("message_stop")
        elif name == "error":
            yield Event(data, name)


def _opening(block: RawMessage) -> RawMessage | None:
    if "text" in block or "citation" in block:
        return {"type": "text", "text": ""}
    if "reasoningContent" in block:
        return {"type": "thinking"}
    if "toolUse" in block:
        block = {"toolUse": {**block["toolUse"], "input": {}}}
    typed = bedrock.typed_message({"role": "assistant", "content": [block]})["content"]
    return typed[0] if typed and block else None


def _delta(block: RawMessage) -> RawMessage | None:
    if "text" in block:
        return {"type": "text_delta", "text": block["text"]}
    if "toolUse" in block:
        return {"type": "input_json_delta", "partial_json": block["toolUse"]["input"]}
    return None


def _event(kind: str, **fields: Any) -> Event:
    return Event({"type": kind, **fields}, kind)


TRANSLATION = Translation(
    name="converse",
    read_as="anthropic",
    request=_request,
    is_completion=_is_completion,
    completion=_completion,
    is_stream=lambda event: event.name == "messageStart",
    events=_events,
)
