"""OpenAI Chat Completions: a completion from its stream, and back."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.messages import Message, ToolCall, field
from harness_lab.chat.wire.events import Event, as_text, pieces_of

# Servers may send these again in every chunk; other strings come in pieces.
_SENT_WHOLE = ("role", "id", "type", "name")


def assemble(events: Sequence[Event]) -> Message:
    completion: Message = {}
    choices: dict[Any, Message] = {}
    for chunk in (event.data for event in events if isinstance(event.data, dict)):
        completion.update((key, part) for key, part in chunk.items() if part)
        for part in chunk.get("choices") or ():
            index = part.get("index", 0)
            choice = choices.setdefault(index, {"index": index, "message": {"role": "assistant"}})
            _add_delta(choice["message"], part.get("delta") or {})
            choice["finish_reason"] = part.get("finish_reason") or choice.get("finish_reason")
    for choice in choices.values():
        if calls := choice["message"].get("tool_calls"):
            choice["message"]["tool_calls"] = list(calls.values())
    return {**completion, "object": "chat.completion", "choices": list(choices.values())}


def _add_delta(whole: Message, delta: Message) -> None:
    for key, part in delta.items():
        if part is None or key == "index":
            continue
        if key == "tool_calls":
            for call in part:
                _add_delta(whole.setdefault(key, {}).setdefault(call.get("index", 0), {}), call)
        elif isinstance(part, dict):
            _add_delta(whole.setdefault(key, {}), part)
        elif isinstance(part, str) and key not in _SENT_WHOLE:
            whole[key] = whole.get(key, "") + part
        else:
            whole[key] = whole.get(key) or part


def spread(completion: Message) -> Iterator[Event]:
    shared = {key: part for key, part in completion.items() if key != "usage"}
    shared["object"] = "chat.completion.chunk"
    for index, choice in enumerate(completion["choices"]):
        parts = [(delta, None) for delta in _deltas(choice["message"])]
        for delta, finish in [*parts, ({}, choice.get("finish_reason"))]:
            part = {"index": index, "delta": delta, "finish_reason": finish}
            yield Event({**shared, "choices": [part]})
    if "usage" in completion:
        yield Event({**shared, "choices": [], "usage": completion["usage"]})
    yield Event("[DONE]")


def _deltas(message: Message) -> Iterator[Message]:
    yield {key: part for key, part in message.items() if key not in ("content", "tool_calls")}
    yield from ({"content": piece} for piece in pieces_of(message.get("content") or ""))
    for index, call in enumerate(message.get("tool_calls") or ()):
        if "function" not in call:
            yield {"tool_calls": [{**call, "index": index}]}
            continue
        opening = {**call["function"], "arguments": ""}
        yield {"tool_calls": [{**call, "index": index, "function": opening}]}
        for piece in pieces_of(call["function"].get("arguments", "")):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def ends_answer(event: Event) -> bool:
    choices = field(event.data, "choices")
    return isinstance(choices, list) and any(field(c, "finish_reason") for c in choices)


def with_answer(completion: Message, text: str, calls: Sequence[ToolCall], finish: str) -> Message:
    first, *others = completion["choices"]
    message = {key: part for key, part in first["message"].items() if key != "tool_calls"}
    message["content"] = text or (None if calls else "")
    if calls:
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": as_text(call.arguments)},
            }
            for call in calls
        ]
    changed = {**first, "message": message, "finish_reason": finish}
    return {**completion, "choices": [changed, *others]}


def on_one_index(events: Sequence[Event]) -> Sequence[Event]:
    """Changes the events that it is given."""
    for event in events:
        for choice in field(event.data, "choices") or ():
            for call in field(choice.get("delta"), "tool_calls") or ():
                call["index"] = 0
    return events
