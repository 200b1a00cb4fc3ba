"""One reader for chat messages: roles, text, tool calls and tool results.

It reads OpenAI chat messages and Responses items, Anthropic messages and LangChain messages, as
dicts or as the libraries' own objects. Nothing here raises on a value of another shape.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

Message = dict[str, Any]

INSTRUCTION_ROLES = ("system", "developer")

# LangChain messages and Responses items have a type in place of a role.
_ROLE_OF_TYPE = {
    "system": "system",
    "human": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "tool": "tool",
    "reasoning": "assistant",
    "function_call": "assistant",
    "function_call_output": "tool",
}


class ToolCall(NamedTuple):
    """`arguments` is as the message has it: JSON text where `encoded`, else an object."""

    id: Any
    name: Any
    arguments: Any
    encoded: bool

    def parsed(self) -> dict[str, Any] | None:
        """None unless the arguments are one object."""
        arguments = self.arguments
        if self.encoded and isinstance(arguments, str):
            try:
                # Some servers send no text at all for a tool without parameters.
                arguments = json.loads(arguments or "{}")
            except (ValueError, RecursionError):
                return None
        return arguments if isinstance(arguments, dict) else None


class ToolResult(NamedTuple):
    """`final` is false for a progress report, which more results for the same call may follow."""

    call_id: Any
    content: Any
    final: bool = True


def field(value: Any, name: str) -> Any:
    """A dict's key or an object's attribute; None where there is none."""
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


def role_of(message: Any) -> str | None:
    """None for a value that is not a message."""
    role = message.get("role") if type(message) is dict else field(message, "role")
    if isinstance(role, str):
        return role or None
    kind = field(message, "type")
    return _ROLE_OF_TYPE.get(kind) if isinstance(kind, str) else None


def text_of(content: Any) -> str:
    """The text of a message's content, whether a string or a list of parts."""
    if isinstance(content, str):
        return content
    if isinstance(content, list | tuple):
        return "".join(text_of(p if isinstance(p, str) else field(p, "text")) for p in content)
    return ""


def message_text(message: Any) -> str:
    return text_of(field(message, "content"))


def calls_in(message: Any) -> list[ToolCall]:
    listed = field(message, "tool_calls")
    if listed and isinstance(listed, list | tuple):
        return [read_call(call) for call in listed]
    if field(message, "type") == "function_call":
        return [read_call(message)]
    return [read_call(block) for block in _blocks(message, "tool_use")]


def read_call(call: Any) -> ToolCall:
    """An entry of `tool_calls`, a `tool_use` block or a `function_call` item."""
    if (function := field(call, "function")) is not None:
        name, arguments = field(function, "name"), field(function, "arguments")
        return ToolCall(field(call, "id"), name, arguments, True)
    kind, name = field(call, "type"), field(call, "name")
    if kind == "function_call":
        return ToolCall(field(call, "call_id"), name, field(call, "arguments"), True)
    if kind == "custom":  # Its input is free text, not JSON.
        custom = field(call, "custom")
        arguments = {"input": field(custom, "input")}
        return ToolCall(field(call, "id"), field(custom, "name"), arguments, False)
    if (arguments := field(call, "arguments")) is not None:
        return ToolCall(field(call, "id"), name, arguments, True)
    return ToolCall(
        field(call, "id"), name, field(call, "input" if kind == "tool_use" else "args"), False
    )


def results_in(message: Any) -> list[ToolResult]:
    if role_of(message) != "tool":
        return [
            ToolResult(
                field(b, "tool_use_id"), field(b, "content"), field(b, "status") != "running"
            )
            for b in _blocks(message, "tool_result")
        ]
    if field(message, "type") == "function_call_output":
        return [ToolResult(field(message, "call_id"), field(message, "output"))]
    return [ToolResult(field(message, "tool_call_id"), field(message, "content"))]


def _blocks(message: Any, kind: str) -> list[Any]:
    content = field(message, "content")
    return [b for b in content if field(b, "type") == kind] if isinstance(content, list) else []


def is_user_turn(message: Any) -> bool:
    """Anthropic sends tool results in the user's role; those alone are no turn of the user's."""
    return role_of(message) == "user" and (bool(message_text(message)) or not results_in(message))


def messages_in(value: Any) -> Sequence[Any] | None:
    """The messages in a list, in a request or state with `messages`, or in a tuple of these."""
    if isinstance(value, list | tuple):
        if not value or role_of(value[0]) or any(map(role_of, value)):
            return value
        inner = map(messages_in, value if isinstance(value, tuple) else ())
        return next((messages for messages in inner if messages), None)
    for name in ("messages", "input"):
        if isinstance(held := field(value, name), list | tuple):
            return messages_in(held)
    return None


def instructions_in(value: Any) -> list[str]:
    """A request's `system` or `instructions`, and the system messages that lead its messages."""
    texts = [text_of(field(value, name)) for name in ("system", "instructions")]
    for message in messages_in(value) or ():
        if role_of(message) not in INSTRUCTION_ROLES:
            break
        texts.append(message_text(message))
    return [text for text in texts if text and not text.isspace()]


def reply_in(value: Any) -> Any:
    """The message of a completion or of one of its choices, or a message itself; else None."""
    value = _first_choice(value)
    return next((m for m in (value, field(value, "message")) if role_of(m)), None)


def finish_reason_of(reply: Any) -> Any:
    for holder in (_first_choice(reply), field(reply, "response_metadata")):
        if reason := field(holder, "finish_reason") or field(holder, "stop_reason"):
            return reason
    return None


def _first_choice(value: Any) -> Any:
    choices = field(value, "choices")
    return choices[0] if choices and isinstance(choices, list) else value
