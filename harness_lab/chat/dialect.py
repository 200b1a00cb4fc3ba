"""What a file in `dialects/` declares.

Messages of several dialects meet in one list, and faults damage them, so nothing asks which dialect
a chat is in. Each function is offered a value, and returns None or nothing unless the value has its
dialect's shape. It reads dicts and the library's own objects alike, and never raises.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness_lab.chat.events import Event
from harness_lab.chat.model import Place, RawMessage, Tool, ToolCall


@dataclass(slots=True)
class CallsSoFar:
    """What the earlier messages of a chat have asked for."""

    # The name of each tool that was called, by the id of the call.
    names: dict[str, Any] = field(default_factory=dict)
    # The calls of the last reply that have no result yet.
    waiting: list[ToolCall] = field(default_factory=list)
    # The ids of calls that have reported progress, and will give another result.
    running: set[str] = field(default_factory=set)

    def name_of(self, call_id: Any) -> Any:
        """None for a call that was not seen."""
        return self.names.get(str(call_id))


@dataclass(frozen=True, slots=True, kw_only=True)
class Api:
    """A dialect over HTTP. A completion is the body of a reply that is not streamed."""

    # As recordings store it, and as `recorder.routes` gives it.
    name: str
    # Whether a completion, or the data of a stream's first event, is of this API. What no API
    # recognizes is read as OpenAI Chat, which most servers imitate.
    recognizes: Callable[[Any], bool] | None = None
    assemble: Callable[[Sequence[Event]], RawMessage]
    spread: Callable[[RawMessage], Iterator[Event]]
    # Whether a client may stop reading at the event, and whether nothing follows it.
    ends_answer: Callable[[Event], bool]
    ends_stream: Callable[[Event], bool] | None = None
    # The completion with another text, other calls and another ending.
    with_answer: Callable[[RawMessage, str, Sequence[ToolCall], str], RawMessage]
    # Whether a stream sends a call's arguments as text in pieces.
    streams_arguments: bool = True
    # The stream with the pieces of every call under the index of the first, if clients join them.
    on_one_index: Callable[[Sequence[Event]], Sequence[Event]] | None = None
    # What an overloaded server sends in the middle of a stream.
    error_event: Event


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    """One way to write a chat. It declares only what it has of its own."""

    # Where two dialects could read a value, the lower number does.
    precedence: int = 2

    # The key of a request that holds its messages, and the list that a short form stands for.
    messages_key: str | None = None
    as_list: Callable[[Any], Any] | None = None
    # The keys for instructions beside the messages, and the value for a text.
    instructions_keys: tuple[str, ...] = ()
    write_instructions: Callable[[str], Any] = str
    # The keys under which a request gathers its settings.
    settings_keys: tuple[str, ...] = ()
    # The keys that name earlier turns which the server holds.
    held_keys: tuple[str, ...] = ()
    read_tool: Callable[[Any], Tool | None] | None = None
    # The keys under which one entry of `tools` lists several.
    tool_group_keys: tuple[str, ...] = ()
    # Whether the entry lets the model call tools that the request does not name.
    offers_unnamed: Callable[[Any], bool] | None = None

    # The normal role for each `role` of its own, and for each `type` that stands in for a role.
    role_of_name: Mapping[str, str] = field(default_factory=dict)
    role_of_type: Mapping[str, str] = field(default_factory=dict)
    implied_role: Callable[[Any], str | None] | None = None
    content_key: str = "content"
    # The `type` of each part that holds plain `text`.
    text_parts: tuple[str, ...] = ()
    # The `type` of every other part that it has. Parts with no `type` are for `unknown_kinds`.
    other_parts: tuple[str, ...] = ()
    unknown_kinds: Callable[[Any], list[str]] | None = None
    find_calls: Callable[[Any], Sequence[Place]] | None = None
    read_call: Callable[[Any], ToolCall | None] | None = None
    # It gets the message and its normal role.
    find_results: Callable[[Any, str | None], Sequence[Place]] | None = None
    # Whether the message may be one piece of a reply, with others beside it.
    continues_reply: Callable[[Any], bool] | None = None
    # The messages in the normal form that a dict stands for. Content may stay a list of parts.
    to_normal: Callable[[RawMessage, CallsSoFar], list[RawMessage] | None] | None = None

    # The part of a completion that is its message, or holds that under `message`.
    find_reply: Callable[[Any], Any] | None = None
    # The part of a reply that holds the finish reason, and its key there.
    find_metadata: Callable[[Any], Any] | None = None
    finish_key: str | None = None
    # The normal finish reason for each of its own, as `ending_of` gives it.
    endings: Mapping[str, str] = field(default_factory=dict)
    # Whether a finish reason, in the reply to a request, says that the reply holds no call.
    rules_out_calls: Callable[[Any, Any], bool] | None = None

    # For forms that only logs have. Each gives the same in a form that the hooks above read, and
    # leaves what is not its own as it is. Requests and completions come before their messages.
    restate_messages: Callable[[list[Any]], list[Any]] | None = None
    restate_request: Callable[[RawMessage], RawMessage] | None = None
    restate_completion: Callable[[RawMessage], RawMessage] | None = None

    api: Api | None = None
