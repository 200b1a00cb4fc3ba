"""A model's reply as it crosses the wire, in any API, streamed or not."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from harness_lab.chat.dialect import Api
from harness_lab.chat.dialects import openai_chat
from harness_lab.chat.events import Event, json_or_text, read_events, write_events
from harness_lab.chat.messages import (
    Message,
    ToolCall,
    calls_in,
    field,
    finish_reason_of,
    message_text,
    reply_in,
)
from harness_lab.chat.registry import APIS

JSON = "application/json"
EVENT_STREAM = "text/event-stream"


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
            first = next(read_events(self.body), Event(None)).data
        else:
            first = json_or_text(self.body)
        return next((a for a in APIS if a.recognizes and a.recognizes(first)), openai_chat.API)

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
    return bool(field(event.data, "error")) or any(api.ends_stream(event) for api in APIS)


def ends_answer(event: Event) -> bool:
    """A client may stop reading at this event."""
    return ends_stream(event) or any(api.ends_answer(event) for api in APIS)
