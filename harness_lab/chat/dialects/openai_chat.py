"""OpenAI Chat Completions, whose messages are the normal form."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness_lab.chat.dialect import Api, CallsSoFar, Dialect
from harness_lab.chat.events import Event, as_text, error_body, pieces_of
from harness_lab.chat.model import Place, RawMessage, Tool, ToolCall, field, tool_call, tool_message

# What a reply may hold in place of content.
THOUGHTS = ("reasoning_content", "reasoning", "reasoning_details")
OTHER_ANSWERS = ("refusal", "audio", "images", "executed_tools", "function_call", *THOUGHTS)
# Those of compatible providers: Mistral, OpenRouter, Together, DeepSeek and Z.ai.
_ENDINGS = {
    **dict.fromkeys(
        ("error", "network_error", "insufficient_system_resource", "aborted"), "failed"
    ),
    "model_length": "length",
    "eos": "stop",
    "sensitive": "content_filter",
}
_COMPATIBLE_PARTS = (
    *("document_url", "reference", "resource", "resource_link", "tool_file", "tool_reference"),
    "input_video",
)
# Servers may send these again in every chunk; other strings come in pieces.
_SENT_WHOLE = ("role", "id", "type", "name")


def completion_with(calls: Sequence[ToolCall]) -> RawMessage:
    """The smallest completion that makes these calls."""
    return _with_answer({"choices": [{"message": {"role": "assistant"}}]}, "", calls, "tool_calls")


def _find_calls(message: Any) -> list[Place]:
    listed = field(message, "tool_calls")
    if not isinstance(listed, list | tuple):
        return []
    return [Place(call, ("tool_calls", at), "id") for at, call in enumerate(listed)]


def _read_call(call: Any) -> ToolCall | None:
    if (function := field(call, "function")) is not None:
        # Some servers leave the key out for a tool without parameters.
        is_dict = isinstance(function, dict)
        arguments = function.get("arguments", "") if is_dict else field(function, "arguments")
        return ToolCall(field(call, "id"), field(function, "name"), arguments, True)
    if field(call, "type") == "custom":  # Its input is free text, not JSON.
        custom = field(call, "custom")
        arguments = {"input": field(custom, "input")}
        return ToolCall(field(call, "id"), field(custom, "name"), arguments, False)
    return None


def _find_results(message: Any, role: str | None) -> list[Place]:
    return [Place(message, (), "tool_call_id")] if role == "tool" else []


def _read_tool(tool: Any) -> Tool | None:
    if not (spec := field(tool, "function") or field(tool, "custom")):
        return None
    return Tool(field(spec, "name"), field(spec, "parameters"), bool(field(spec, "strict")))


def _to_normal(message: RawMessage, so_far: CallsSoFar) -> list[RawMessage] | None:
    """For the older form of one call to a reply, in which the name does for an id."""
    call = message.get("function_call")
    if isinstance(call, dict) and not message.get("tool_calls"):
        rest = {key: part for key, part in message.items() if key != "function_call"}
        if not any(call.values()):  # Snowflake sends every key, empty where it has no use for it.
            return [rest]
        made = tool_call(call.get("name"), call.get("name"), call.get("arguments", ""))
        return [{"content": None, **rest, "tool_calls": [made]}]
    name = message.get("name")
    if message.get("role") == "function" and any(call.id == name for call in so_far.waiting):
        return [tool_message(name, name, message.get("content"))]
    return None


def _rules_out_calls(finish_reason: Any, request: Any) -> bool:
    """A call that the request forced ends with `stop` too."""
    return finish_reason == "stop" and field(request, "tool_choice") in (None, "auto")


def _first_choice(completion: Any) -> Any:
    choices = field(completion, "choices")
    return choices[0] if choices and isinstance(choices, list) else None


def _assemble(events: Sequence[Event]) -> RawMessage:
    completion: RawMessage = {}
    choices: dict[Any, RawMessage] = {}
    for chunk in (event.data for event in events if isinstance(event.data, dict)):
        completion.update((key, part) for key, part in chunk.items() if part)
        for part in chunk.get("choices") or ():
            index = part.get("index", 0)
            choice = choices.setdefault(index, {"index": index, "message": {"role": "assistant"}})
            _add_delta(choice["message"], part.get("delta") or {})
            choice["finish_reason"] = part.get("finish_reason") or choice.get("finish_reason")
            if part.get("error"):
                choice["error"] = part["error"]
    for choice in choices.values():
        if calls := choice["message"].get("tool_calls"):
            choice["message"]["tool_calls"] = list(calls.values())
            # Gemini's compatible endpoint gives calls no index, and ends them with `stop`.
            if choice["finish_reason"] == "stop" and all(type(at) is tuple for at in calls):
                choice["finish_reason"] = "tool_calls"
    return {**completion, "object": "chat.completion", "choices": list(choices.values())}


def _add_delta(whole: RawMessage, delta: RawMessage) -> None:
    for key, part in delta.items():
        if part is None or key == "index":
            continue
        if key == "tool_calls":
            for call in part:
                calls = whole.setdefault(key, {})
                _add_delta(calls.setdefault(_slot(calls, call), {}), call)
        elif key == "content" and list in (type(part), type(whole.get(key))):
            whole[key] = _joined_parts(_as_parts(whole.get(key)), _as_parts(part))
        elif isinstance(part, dict):
            _add_delta(whole.setdefault(key, {}), part)
        elif isinstance(part, str) and key not in _SENT_WHOLE:
            whole[key] = whole.get(key, "") + part
        else:
            whole[key] = whole.get(key) or part


def _as_parts(content: Any) -> list[Any]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def _joined_parts(parts: list[Any], more: list[Any]) -> list[Any]:
    """Mistral streams thinking as lists of parts, and then the answer as text."""
    joined = list(parts)
    for part in more:
        kind = part["type"]
        if joined and joined[-1]["type"] == kind and kind in ("text", "thinking"):
            joined[-1] = {**part, kind: joined[-1][kind] + part[kind]}
        else:
            joined.append(part)
    return joined


def _slot(calls: dict[Any, RawMessage], piece: RawMessage) -> Any:
    """Where there is no index, a new id starts a call, and so does a name that has no id."""
    if piece.get("index") is not None:
        return piece["index"]
    if piece.get("id"):
        return next(
            (at for at, call in calls.items() if call.get("id") == piece["id"]), (len(calls),)
        )
    starts = not calls or field(piece.get("function"), "name")
    return (len(calls),) if starts else next(reversed(calls))


def _spread(completion: RawMessage) -> Iterator[Event]:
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


def _deltas(message: RawMessage) -> Iterator[RawMessage]:
    yield {key: part for key, part in message.items() if key not in ("content", "tool_calls")}
    content = message.get("content") or ""
    pieces = [content] if isinstance(content, list) else pieces_of(content)
    yield from ({"content": piece} for piece in pieces)
    for index, call in enumerate(message.get("tool_calls") or ()):
        if "function" not in call:
            yield {"tool_calls": [{**call, "index": index}]}
            continue
        opening = {**call["function"], "arguments": ""}
        yield {"tool_calls": [{**call, "index": index, "function": opening}]}
        for piece in pieces_of(call["function"].get("arguments", "")):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _ends_answer(event: Event) -> bool:
    choices = field(event.data, "choices")
    return isinstance(choices, list) and any(field(c, "finish_reason") for c in choices)


def _with_answer(
    completion: RawMessage, text: str, calls: Sequence[ToolCall], finish: str
) -> RawMessage:
    first, *others = completion["choices"]
    message = {key: part for key, part in first["message"].items() if key != "tool_calls"}
    message["content"] = text or (None if calls else "")
    if calls:
        message["tool_calls"] = [tool_call(c.id, c.name, as_text(c.arguments)) for c in calls]
    changed = {**first, "message": message, "finish_reason": finish}
    return {**completion, "choices": [changed, *others]}


def _on_one_index(events: Sequence[Event]) -> Sequence[Event]:
    """Changes the events that it is given."""
    for event in events:
        for choice in field(event.data, "choices") or ():
            for call in field(choice.get("delta"), "tool_calls") or ():
                call["index"] = 0
    return events


API = Api(
    name="openai",
    assemble=_assemble,
    spread=_spread,
    ends_answer=_ends_answer,
    with_answer=_with_answer,
    on_one_index=_on_one_index,
    ends_stream=lambda event: bool(event.data == "[DONE]"),
    error_event=Event(error_body("overloaded_error", "Overloaded")),
)
DIALECT = Dialect(
    # LangChain keeps a copy of its `tool_calls` among the provider's content blocks.
    precedence=1,
    messages_key="messages",
    read_tool=_read_tool,
    text_parts=("text",),
    other_parts=("image_url", "input_audio", "file", "refusal", *_COMPATIBLE_PARTS),
    to_normal=_to_normal,
    find_calls=_find_calls,
    read_call=_read_call,
    find_results=_find_results,
    find_reply=_first_choice,
    finish_key="finish_reason",
    endings=_ENDINGS,
    rules_out_calls=_rules_out_calls,
    api=API,
)
