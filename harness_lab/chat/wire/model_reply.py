"""A model's reply as it crosses the wire, in either API, streamed or not."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from harness_lab.chat.messages import (
    Message,
    ToolCall,
    calls_in,
    field,
    finish_reason_of,
    message_text,
    reply_in,
)
from harness_lab.chat.wire import anthropic_messages, openai_chat
from harness_lab.chat.wire.events import Event, json_or_text, read_events, write_events

JSON = "application/json"
EVENT_STREAM = "text/event-stream"


class Api(Protocol):
    def assemble(self, events: Sequence[Event], /) -> Message: ...

    def spread(self, completion: Message, /) -> Iterator[Event]: ...

    def with_answer(
        self, completion: Message, text: str, calls: Sequence[ToolCall], finish: str, /
    ) -> Message: ...

    def on_one_index(self, events: Sequence[Event], /) -> Sequence[Event]: ...


@dataclass(frozen=True, slots=True)
class ModelReply:
    """`retry_headers` are the headers that tell an SDK whether and when to try again."""

    status: int
    content_type: str
    body: str
    retry_headers: tuple[tuple[str, str], ...] = ()

    @property
    def streamed(self) -> bool:
        return self.content_type.startswith(EVENT_STREAM)

    @property
    def events(self) -> list[Event]:
        return list(read_events(self.body)) if self.streamed else []

    @property
    def api(self) -> Api:
        if self.streamed:
            kind = field(next(read_events(self.body), Event(None)).data, "type")
        else:
            kind = field(json_or_text(self.body), "type")
        is_anthropic = kind in ("message", "message_start", "ping", "error")
        return anthropic_messages if is_anthropic else openai_chat

    @property
    def completion(self) -> Any:
        """The reply as its API gives it unstreamed, or the body's text if it cannot be read."""
        if not self.streamed:
            return json_or_text(self.body)
        try:
            return self.api.assemble(self.events)
        except (AttributeError, LookupError, TypeError, ValueError):
            return self.body

    @property
    def message(self) -> Any:
        return reply_in(self.completion)

    @property
    def text(self) -> str:
        return message_text(self.message)

    @property
    def calls(self) -> list[ToolCall]:
        return calls_in(self.message)

    @property
    def finish_reason(self) -> Any:
        return finish_reason_of(self.completion)

    def with_events(self, events: Iterable[Event]) -> "ModelReply":
        return replace(self, body=write_events(events))

    def with_completion(self, completion: Message) -> "ModelReply":
        if self.streamed:
            return self.with_events(self.api.spread(completion))
        return replace(self, body=json.dumps(completion))


def error_body(kind: str, message: str) -> Message:
    """One shape that the clients of both APIs read."""
    return {"type": "error", "error": {"type": kind, "message": message}}


def error_reply(status: int, kind: str, message: str) -> ModelReply:
    # Without this header an SDK waits half a second or more before each retry.
    return ModelReply(
        status, JSON, json.dumps(error_body(kind, message)), (("retry-after-ms", "1"),)
    )


def ends_stream(event: Event) -> bool:
    """Nothing follows this event."""
    return (
        event.data == "[DONE]"
        or field(event.data, "type") == "message_stop"
        or bool(field(event.data, "error"))
    )


def ends_answer(event: Event) -> bool:
    """A client may stop reading at this event."""
    apis = (openai_chat, anthropic_messages)
    return ends_stream(event) or any(api.ends_answer(event) for api in apis)
