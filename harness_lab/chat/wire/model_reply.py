"""A model's reply as it crosses the wire, in any API, streamed or not."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from harness_lab.chat.dialect import Api
from harness_lab.chat.dialects import openai_chat
from harness_lab.chat.events import (
    Event,
    error_body,
    json_or_text,
    read_array,
    read_events,
    write_array,
    write_events,
)
from harness_lab.chat.messages import (
    RawMessage,
    ToolCall,
    calls_in,
    field,
    finish_reason_of,
    message_text,
    reply_in,
)
from harness_lab.chat.normal import chat_messages
from harness_lab.chat.refusals import ProviderError, error_in_body
from harness_lab.chat.registry import APIS
from harness_lab.chat.wire.translations.translating import translated_reply

JSON = "application/json"
EVENT_STREAM = "text/event-stream"


@dataclass(frozen=True, slots=True)
class ModelReply:
    """A model's reply as it crosses the wire, in any API, streamed or not.

    `retry_headers` are the headers that tell an SDK whether and when to try again.
    """

    status: int
    content_type: str
    body: str
    retry_headers: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of_bytes(cls, status: int, content_type: str, body: bytes) -> "ModelReply":
        """For reading, not for serving: an API that we only read is put into another's terms."""
        return cls(status, *translated_reply(content_type, body))

    @property
    def has_event_frames(self) -> bool:
        return self.content_type.startswith(EVENT_STREAM)

    @property
    def streamed(self) -> bool:
        """As server-sent events, or as one JSON array, which Gemini sends by default."""
        return self.has_event_frames or (self.status == 200 and self.body[:64].lstrip()[:1] == "[")

    @property
    def events(self) -> list[Event]:
        if not self.streamed:
            return []
        return list((read_events if self.has_event_frames else read_array)(self.body))

    @property
    def api(self) -> Api:
        return _read(self).api

    @property
    def completion(self) -> Any:
        """The reply as its API gives it unstreamed, or the body's text if it cannot be read."""
        return _read(self).completion

    @property
    def choices(self) -> list[Any]:
        """One completion for each of the answers that were asked for."""
        completion = self.completion
        for key in ("choices", "candidates"):
            if isinstance(each := field(completion, key), list) and len(each) > 1:
                return [{**completion, key: [choice]} for choice in each]
        return [completion]

    @property
    def id(self) -> Any:
        """What a later request names, if it leaves this turn to the server."""
        return field(self.completion, "id") or field(self.completion, "responseId")

    @property
    def message(self) -> Any:
        """In the normal form, except for Anthropic's, whose completion is its message."""
        return _read(self).message

    @property
    def normal(self) -> RawMessage | None:
        """The message in the normal form."""
        message = self.message
        return next(iter(chat_messages([message])), None) if isinstance(message, dict) else None

    @property
    def text(self) -> str:
        return message_text(self.message)

    @property
    def calls(self) -> list[ToolCall]:
        return calls_in(self.message)

    @property
    def finish_reason(self) -> Any:
        return _read(self).finish_reason

    @property
    def broke_off(self) -> bool:
        """Whether a stream ended early. Some servers give no finish reason, only the last event."""
        if not self.streamed or self.finish_reason is not None:
            return False
        return not any(map(ends_stream, self.events[-1:]))

    @property
    def error(self) -> ProviderError | None:
        """What the provider sent in place of an answer, also inside a stream that began well."""
        if self.status >= 400:
            return error_in_body(self.status, self.body)
        completion, choices = self.completion, field(self.completion, "choices")
        holders = (completion, *(choices if isinstance(choices, list) else ()))
        return next((error_in_body(None, each) for each in holders if field(each, "error")), None)

    def with_events(self, events: Iterable[Event]) -> "ModelReply":
        return replace(self, body=(write_events if self.has_event_frames else write_array)(events))

    def with_completion(self, completion: RawMessage) -> "ModelReply":
        if self.streamed:
            return self.with_events(self.api.spread(completion))
        return replace(self, body=json.dumps(completion))


class _Reading(NamedTuple):
    api: Api
    completion: Any
    message: Any
    finish_reason: Any


# Every check asks for the completion. Not kept on the reply, whose fields are stored in traces.
@lru_cache(maxsize=4)
def _read(reply: ModelReply) -> _Reading:
    events = reply.events
    # A stream may open with events that say nothing, such as Azure's results of its filters.
    samples = [event.data for event in events[:3]] if reply.streamed else [json_or_text(reply.body)]
    known = (api for data in samples for api in APIS if api.recognizes and api.recognizes(data))
    api = next(known, openai_chat.API)
    try:
        completion = api.assemble(events) if reply.streamed else samples[0]
    except (AttributeError, LookupError, TypeError, ValueError):
        completion = reply.body
    return _Reading(api, completion, reply_in(completion), finish_reason_of(completion))


def error_reply(status: int, kind: str, message: str) -> ModelReply:
    # Without this header an SDK waits half a second or more before each retry.
    return ModelReply(
        status, JSON, json.dumps(error_body(kind, message)), (("retry-after-ms", "1"),)
    )


def ends_stream(event: Event) -> bool:
    """Nothing follows this event."""
    return bool(field(event.data, "error")) or any(
        api.ends_stream(event) for api in APIS if api.ends_stream
    )


def ends_answer(event: Event) -> bool:
    """A client may stop reading at this event."""
    return ends_stream(event) or any(api.ends_answer(event) for api in APIS)
