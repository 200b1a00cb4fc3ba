"""Finds tool calls and results anywhere in plain data, also outside a message."""

from collections.abc import Iterator
from typing import Any

from harness_lab.chat.dialects import anthropic, openai_responses

_ARGUMENT_KEYS = ("arguments", "args", "input")


def arguments_key(record: Any) -> str | None:
    """Where a record holds a tool's arguments, if it is a tool call of any framework's."""
    if not isinstance(record, dict) or not isinstance(tool_name(record), str):
        return None
    key = next((key for key in _ARGUMENT_KEYS if key in record), None)
    return None if key == "input" and record.get("type") != anthropic.CALL else key


def tool_name(record: dict[str, Any]) -> Any:
    """The name of the tool that a call asks for."""
    return record.get("name", record.get("tool_name"))


def tool_calls_in(value: Any, *, deep: bool = True) -> Iterator[tuple[str, dict[str, Any]]]:
    """The tool's name, and the `call_id` and `arguments`, of each call."""
    if isinstance(value, dict):
        inner = value.get("function", value)
        if (key := arguments_key(inner)) is not None:
            yield tool_name(inner), {"call_id": value.get("id"), "arguments": inner[key]}
            return
        value = list(value.values())
    for part in value if deep and isinstance(value, list) else ():
        yield from tool_calls_in(part)


def payload_keys(record: dict[str, Any]) -> set[str]:
    """The keys of a call or a result whose values differ from tool to tool; else none."""
    if (arguments := arguments_key(record.get("function", record))) is not None:
        return {arguments, "name", "tool_name", "id", "call_id", "tool_call_id"}
    if "tool_call_id" in record or record.get("type") == openai_responses.RESULT:
        return {"content", "output", "artifact", "name", "tool_name", "tool_call_id"}
    return set()
