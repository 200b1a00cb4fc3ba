"""Ollama's `/api/chat`, read as OpenAI Chat Completions.

Some of its clients drop the ids of calls and others make up their own, so none is kept.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.dialects import parsed_calls
from harness_lab.chat.events import Event, error_body
from harness_lab.chat.model import RawMessage, field
from harness_lab.chat.wire.translations.translation import Translation


def _request(body: RawMessage) -> RawMessage:
    rest = {key: part for key, part in body.items() if key != "options"}
    messages = _with_our_ids(body.get("messages") or [])
    return {"stream": True, **(body.get("options") or {}), **rest, "messages": messages}


def _with_our_ids(messages: list[RawMessage]) -> list[RawMessage]:
    ours: dict[Any, Any] = {}
    changed = []
    for message in messages:
        if calls := message.get("tool_calls"):
            message = {**message, "tool_calls": [{"function": c["function"]} for c in calls]}
            named = parsed_calls.with_normal_calls([message])[0]["tool_calls"]
            ours = {c.get("id"): n.get("id") for c, n in zip(calls, named, strict=True)}
        elif (call_id := message.get("tool_call_id")) and call_id in ours:
            message = {**message, "tool_call_id": ours[call_id]}
        changed.append(message)
    return parsed_calls.with_normal_calls(changed)


def _is_completion(data: Any) -> bool:
    return isinstance(field(data, "done"), bool) and isinstance(field(data, "message"), dict)


def _completion(completion: RawMessage) -> RawMessage:
    [message] = _with_our_ids([completion["message"]])
    if thinking := message.get("thinking"):
        message = {**message, "reasoning_content": thinking}
    finish = completion.get("done_reason") or ("stop" if completion["done"] else None)
    if finish == "stop" and message.get("tool_calls"):
        finish = "tool_calls"
    return {
        "object": "chat.completion",
        "model": completion.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": completion.get("prompt_eval_count", 0),
            "completion_tokens": completion.get("eval_count", 0),
        },
    }


def _events(events: Sequence[Event]) -> Iterator[Event]:
    """As one chunk, since a call's id depends on the calls before it."""
    chunks = [data for data, _ in events if _is_completion(data)]
    said = [chunk["message"] for chunk in chunks]
    message: RawMessage = {"role": "assistant", "content": ""}
    for key in ("content", "thinking"):
        if text := "".join(each.get(key) or "" for each in said):
            message[key] = text
    if calls := [call for each in said for call in each.get("tool_calls") or ()]:
        message["tool_calls"] = calls
    completion = _completion({**chunks[-1], "message": message})
    [choice] = completion["choices"]
    delta = choice.pop("message")
    for index, call in enumerate(delta.get("tool_calls", ())):
        call["index"] = index
    yield Event({**completion, "choices": [{**choice, "delta": delta}]})
    if error := field(events[-1].data, "error"):
        yield Event(error_body("error", error))
    elif choice["finish_reason"]:
        yield Event("[DONE]")


TRANSLATION = Translation(
    name="ollama",
    read_as="openai",
    request=_request,
    is_completion=_is_completion,
    completion=_completion,
    is_stream=lambda event: _is_completion(event.data),
    events=_events,
)
