"""Anthropic messages and OpenAI Responses items as OpenAI chat messages."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from harness_lab.chat.messages import Message, calls_in, field, results_in, role_of, text_of

# Blocks that the provider reads or runs itself, and that no step of the harness produced.
_PROVIDERS_OWN = ("thinking", "redacted_thinking", "server_tool_use", "web_search_tool_result")


def chat_messages(messages: Iterable[Message]) -> list[Message]:
    """Chat messages stay as they are, except that a list of text parts becomes its text."""
    converted: list[Message] = []
    names: dict[str, Any] = {}
    for message in messages:
        if message.get("type") == "reasoning":
            continue
        if message.get("type") == "function_call" and _ends_on_reply(converted):
            # The Responses API spreads one reply over several items.
            converted[-1]["tool_calls"] = [*converted[-1].get("tool_calls", ()), *_calls(message)]
        else:
            converted += _converted(message, names)
        names.update((str(call.id), call.name) for call in calls_in(message))
    return converted


def chat_tools(tools: Any) -> Any:
    """Tool definitions in the chat API's shape."""
    return list(map(_chat_tool, tools)) if isinstance(tools, list) else tools


def tool_call(call_id: Any, name: Any, arguments: str) -> Message:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool_message(call_id: Any, name: Any, content: Any) -> Message:
    return {"role": "tool", "tool_call_id": call_id, "name": name, "content": content}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _ends_on_reply(messages: list[Message]) -> bool:
    return bool(messages) and messages[-1]["role"] == "assistant"


def _converted(message: Message, names: dict[str, Any]) -> Iterator[Message]:
    role, content = role_of(message), message.get("content")
    if message.get("type") == "function_call_output":
        call_id = message.get("call_id")
        yield tool_message(call_id, names.get(str(call_id)), _flat(message.get("output")))
    elif role == "assistant" and (isinstance(content, list) or "role" not in message):
        yield _reply(message)
    elif role == "user" and results_in(message):
        yield from _results_and_text(message["content"], names)
    else:
        yield {**message, "content": _flat(content)} if isinstance(content, list) else dict(message)


def _reply(message: Message) -> Message:
    skipped = ("tool_use", *_PROVIDERS_OWN)
    said = [b for b in message.get("content") or () if field(b, "type") not in skipped]
    if "tool_calls" in message:
        return {**message, "content": _flat(said)}
    calls = _calls(message)
    reply = {"role": "assistant", "content": None if calls and not said else _flat(said)}
    if message.get("stop_reason") == "max_tokens":
        reply["finish_reason"] = "length"
    return {**reply, "tool_calls": calls} if calls else reply


def _calls(message: Message) -> list[Message]:
    return [
        tool_call(call_id, name, given if encoded else json.dumps(given, ensure_ascii=False))
        for call_id, name, given, encoded in calls_in(message)
    ]


def _results_and_text(blocks: list[Any], names: dict[str, Any]) -> Iterator[Message]:
    """The order is kept: text ahead of a result parts it from its call, in either dialect."""
    final = {str(r.call_id) for r in results_in({"content": blocks}) if r.final}
    for are_results, group in groupby(blocks, lambda block: field(block, "type") == "tool_result"):
        if not are_results:
            yield {"role": "user", "content": _flat(list(group))}
            continue
        for block in group:
            call_id = block.get("tool_use_id")
            if block.get("status") == "running" and str(call_id) in final:
                continue
            result = tool_message(call_id, names.get(str(call_id)), _flat(block.get("content", "")))
            yield {**result, "is_error": True} if block.get("is_error") else result


def _flat(content: Any) -> Any:
    only_text = isinstance(content, list) and all(
        field(part, "type") in ("text", "input_text", "output_text") for part in content
    )
    return text_of(content) if only_text else content


def _chat_tool(tool: Any) -> Any:
    if not isinstance(tool, dict) or "function" in tool or "name" not in tool:
        return tool
    schema = tool.get("input_schema", tool.get("parameters", {}))
    return {"type": "function", "function": {"name": tool["name"], "parameters": schema}}
