"""What a chat is made of, in any dialect.

The normal form is OpenAI's chat dict: `role`, `content`, `tool_calls` and `tool_call_id`. Traces
store it, and users' checks see it. Our own code reads it through `Message` and this package.
"""

import json
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple

from harness_lab.core.values.paths import Path

RawMessage = dict[str, Any]

INSTRUCTION_ROLES = ("system", "developer")
ROLES = (*INSTRUCTION_ROLES, "user", "assistant", "tool", "function")
# Where a normal reply holds its calls, for paths into it. It is also the ending of such a reply.
CALLS = "tool_calls"
# The key under which a normal reply names the tools that the provider ran for it, searches aside.
HOSTED_CALLS = "hosted_calls"
# The key under which a normal reply with no text and no call names what it has, such as thinking.
HOLDS = "holds"
# The endings that a normal reply keeps as its `finish_reason`.
EARLY_ENDINGS = ("length", "failed", "content_filter")


class ToolCall(NamedTuple):
    """A model's request to run a tool.

    `arguments` is as the message has it: JSON text where `encoded`, else an object.
    """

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

    def in_normal_form(self) -> RawMessage:
        """An entry for `tool_calls`."""
        given = self.arguments
        text = given if self.encoded else json.dumps(given, ensure_ascii=False)
        return tool_call(self.id, self.name, text)


class ToolResult(NamedTuple):
    """`final` is false for a progress report, which more results for the same call may follow."""

    call_id: Any
    content: Any
    final: bool = True


class Tool(NamedTuple):
    """A tool that a request offers. `schema` is that of its arguments, or None."""

    name: Any
    schema: Any
    strict: bool = False


class Place(NamedTuple):
    """A call or a result as its dialect wrote it.

    `within` leads from the message to the item or part that holds it, `inner` from there to
    `record`, and `content_path` from there to a result's content. `tool` is given only where
    calls and results without an id are paired by the tool's name.
    """

    record: Any
    within: Path
    id_field: str
    content_path: tuple[str, ...] = ("content",)
    final: bool = True
    inner: Path = ()
    tool: Any = None
    # For a result that the API takes as data, and not as text: the content for any value.
    as_data: Callable[[Any], Any] | None = None

    @property
    def id(self) -> Any:
        return field(self.record, self.id_field)

    @property
    def content(self) -> Any:
        return reduce(field, self.content_path, self.record)

    def answers(self, call: "Place") -> bool:
        """Whether this result can be that of the call."""
        if self.tool is None or (self.id and call.id):
            return bool(self.id == call.id)
        return bool(self.tool == call.tool)


def field(value: Any, name: str) -> Any:
    """A dict's key or an object's attribute; None where there is none."""
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


def text_of(content: Any) -> str:
    """The text of a message's content, whether a string or a list of parts, without thoughts."""
    if isinstance(content, str):
        return content
    if isinstance(content, list | tuple):
        said = (part for part in content if field(part, "thought") is not True)
        return "".join(text_of(p if isinstance(p, str) else field(p, "text")) for p in said)
    return ""


def content_text(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def tool_call(call_id: Any, name: Any, arguments: str) -> RawMessage:
    """A call in the normal form."""
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def tool_message(call_id: Any, name: Any, content: Any) -> RawMessage:
    """A result in the normal form."""
    return {"role": "tool", "tool_call_id": call_id, "name": name, "content": content}


def holding(reply: RawMessage, kinds: Iterable[Any]) -> RawMessage:
    """The normal reply. One that would seem empty names the kinds of part that it has lost."""
    is_bare = not reply.get("content") and not reply.get(CALLS)
    held = sorted(set(map(str, kinds))) if is_bare else []
    return {**reply, HOLDS: held} if held else reply


def listed_calls(reply: Any) -> Any:
    """What a normal reply holds in the place of its calls. It may be damaged, or None."""
    return field(reply, CALLS)


def with_calls(reply: RawMessage, calls: Iterable[Any]) -> RawMessage:
    """The normal reply, with these entries as its calls if there are any."""
    return {**reply, CALLS: listed} if (listed := list(calls)) else reply
