"""What a file in `dialects/` declares.

Messages of several dialects meet in one list, and faults damage them, so nothing asks which dialect
a chat is in. Each function is offered a value, and returns None or nothing unless the value has its
dialect's shape. It reads dicts and the library's own objects alike, and never raises.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness_lab.chat.events import Event
from harness_lab.chat.model import Message, Place, Tool, ToolCall

# The name of each tool that was called so far, by the id of the call.
ToolNames = Mapping[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Api:
    """A dialect over HTTP. A completion is the body of a reply that is not streamed."""

    # As recordings store it.
    name: str
    # How the path of a request ends.
    route: str
    # Whether a completion, or the data of a stream's first event, is of this API. What no API
    # recognizes is read as OpenAI Chat, which most servers imitate.
    recognizes: Callable[[Any], bool] | None = None
    assemble: Callable[[Sequence[Event]], Message]
    spread: Callable[[Message], Iterator[Event]]
    # Whether a client may stop reading at the event, and whether nothing follows it.
    ends_answer: Callable[[Event], bool]
    ends_stream: Callable[[Event], bool]
    # The completion with another text, other calls and another ending.
    with_answer: Callable[[Message, str, Sequence[ToolCall], str], Message]
    # The stream with the pieces of every call under the index of the first.
    on_one_index: Callable[[Sequence[Event]], Sequence[Event]]
    error_event_name: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    """One way to write a chat. It declares only what it has of its own."""

    # Where two dialects could read a value, the lower number does.
    precedence: int = 2

    # The keys of a request that hold its messages, and instructions beside those.
    messages_key: str | None = None
    instructions_key: str | None = None
    read_tool: Callable[[Any], Tool | None] | None = None

    # The normal role for each `role` of its own, and for each `type` that stands in for a role.
    role_of_name: Mapping[str, str] = field(default_factory=dict)
    role_of_type: Mapping[str, str] = field(default_factory=dict)
    content_key: str = "content"
    # The `type` of each part that holds plain `text`.
    text_parts: tuple[str, ...] = ()
    find_calls: Callable[[Any], Sequence[Place]] | None = None
    read_call: Callable[[Any], ToolCall | None] | None = None
    # It gets the message and its normal role.
    find_results: Callable[[Any, str | None], Sequence[Place]] | None = None
    # Whether the message adds calls to the reply before it.
    continues_reply: Callable[[Any], bool] | None = None
    # The messages in the normal form that a dict stands for. Content may stay a list of parts.
    to_normal: Callable[[Message, ToolNames], list[Message] | None] | None = None

    # The part of a completion that is its message, or holds that under `message`.
    find_reply: Callable[[Any], Any] | None = None
    # The part of a reply that holds the finish reason, and its key there.
    find_metadata: Callable[[Any], Any] | None = None
    finish_key: str | None = None
    # The normal finish reason (`stop`, `length`, `tool_calls`) for each of its own.
    endings: Mapping[str, str] = field(default_factory=dict)
    # Whether a finish reason, in the reply to a request, says that the reply holds no call.
    rules_out_calls: Callable[[Any, Any], bool] | None = None

    api: Api | None = None
