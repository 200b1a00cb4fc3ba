"""Converts messages and tools of any dialect to the normal form."""

from collections.abc import Iterable
from typing import Any

from harness_lab.chat.dialect import ToolNames
from harness_lab.chat.messages import calls_in, continues_reply, is_message_list, read_tool
from harness_lab.chat.model import Message, field, text_of
from harness_lab.chat.registry import DIALECTS
from harness_lab.values.plain import to_plain

_CONVERTERS = [dialect.to_normal for dialect in DIALECTS if dialect.to_normal]
_TEXT_PARTS = tuple(kind for dialect in DIALECTS for kind in dialect.text_parts)


def chat_messages(messages: Iterable[Message]) -> list[Message]:
    """Normal messages stay as they are, except that a list of text parts becomes its text."""
    chat: list[Message] = []
    names: dict[str, Any] = {}
    for message in messages:
        for normal in _converted(message, names):
            calls = calls_in(normal)
            if calls and chat and chat[-1].get("role") == "assistant" and continues_reply(message):
                chat[-1]["tool_calls"] = [
                    *(chat[-1].get("tool_calls") or ()),
                    *normal["tool_calls"],
                ]
            else:
                chat.append(_with_flat_text(normal))
            for call in calls:
                names[str(call.id)] = call.name
    return chat


def as_chat(value: Any) -> list[Message] | None:
    """A list of messages as dicts that each have a `role`; None for any other value.

    A list that is so already comes back itself, damaged or not, so that paths into it hold.
    """
    if type(value) is not list or not value:
        return None
    if all(type(item) is dict and type(item.get("role")) is str for item in value):
        # Rows of staff have roles too.
        return value if any("content" in item for item in value) else None
    if not is_message_list(value):
        return None
    plain = to_plain(value)
    chat = chat_messages(plain) if all(isinstance(item, dict) for item in plain) else []
    return chat if chat and all(type(m.get("role")) is str for m in chat) else None


def chat_tools(tools: Any) -> Any:
    """Tool definitions in the normal form. Those that the provider runs stay as they are."""
    return list(map(_chat_tool, tools)) if isinstance(tools, list) else tools


def _converted(message: Message, names: ToolNames) -> list[Message]:
    for convert in _CONVERTERS:
        if (converted := convert(message, names)) is not None:
            return converted
    return [dict(message)]


def _with_flat_text(message: Message) -> Message:
    content = message.get("content")
    only_text = isinstance(content, list) and all(field(p, "type") in _TEXT_PARTS for p in content)
    return {**message, "content": text_of(content)} if only_text else message


def _chat_tool(definition: Any) -> Any:
    is_flat = isinstance(definition, dict) and "name" in definition and "function" not in definition
    if not is_flat or (tool := read_tool(definition)) is None:
        return definition
    function = {"name": tool.name, "parameters": tool.schema or {}}
    if definition.get("description"):
        function["description"] = definition["description"]
    return {"type": "function", "function": function}
