"""A request to a model as it crosses the wire, in any API."""

from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

from harness_lab.chat.dialect import Api
from harness_lab.chat.messages import RawMessage, ToolCall, held_by_server, messages_in
from harness_lab.chat.normal import chat_messages
from harness_lab.chat.request import Parts, Request, history_of, listed, parts_of
from harness_lab.chat.unknown import is_unknown_item, unknown_kinds
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.routes import API_NAMED, said_by_route
from harness_lab.chat.wire.translations.translating import MALFORMED, TRANSLATIONS
from harness_lab.recorder.routes import routes_at

_MOST_HELD_CALLS = 4096


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """A request to a model as it crosses the wire, in any API.

    `url` may hold a key in its query, so it is not for storing. A request in an API that we only
    read has that API's name as `translated_from`. Its `api` and `body` are what it is read as.
    """

    api: Api
    url: str
    body: Request
    translated_from: str | None = None

    @property
    def model(self) -> Any:
        return self.body.get("model") or said_by_route(self.api, self.url).get("model")

    @property
    def streamed(self) -> bool:
        return bool(self.body.get("stream")) or self._path_says_stream

    @property
    def streamed_as_array(self) -> bool:
        """Gemini streams one JSON array, unless it is asked for events."""
        return self.api.name == "gemini" and self._path_says_stream and "alt=sse" not in self.url

    @property
    def _path_says_stream(self) -> bool:
        return "stream" in said_by_route(self.api, self.url)

    @property
    def messages(self) -> list[RawMessage]:
        """The history in the normal form, without the instructions that stand beside it."""
        return normal_history(self.body)

    @property
    def parts(self) -> Parts:
        return parts_of(self.body)

    @property
    def held_by_server(self) -> Any:
        """The id of the earlier turns that the request leaves out, or None."""
        return held_by_server(listed(self.body))

    @property
    def unknown(self) -> list[str]:
        """The kind of each item or block that cannot be read."""
        lists = (part for part in history_of(self.body).values() if isinstance(part, list))
        # A list of nothing but unknown items is not taken for messages.
        return unknown_kinds(
            messages_in(listed(self.body)) or filter(is_unknown_item, chain(*lists))
        )


def model_request(url: str, body: Any) -> ModelRequest | None:
    """None unless a POST of this parsed body to this URL asks a model, in an API that we read."""
    if not isinstance(body, dict):
        return None
    for route, said in routes_at(url):
        if route.api is None or body.keys().isdisjoint(route.keys):
            continue
        if (translation := TRANSLATIONS.get(route.api)) is None:
            return ModelRequest(API_NAMED[route.api], url, body)
        in_path = {**said, "stream": True} if "stream" in said else said
        with suppress(*MALFORMED):
            read = translation.request({**in_path, **body})
            return ModelRequest(API_NAMED[translation.read_as], url, read, translation.name)
    return None


def normal_history(body: Request) -> list[RawMessage]:
    """A request's messages in the normal form. What is no message is left out."""
    given = messages_in(listed(body)) or ()
    return chat_messages(m for m in given if isinstance(m, dict) and not is_unknown_item(m))


class HeldCalls(OrderedDict[str, ToolCall]):
    """The latest calls that a server may hold, by id, to tell which tool a lone result is from."""

    def note(self, reply: ModelReply) -> None:
        """Only the Responses API takes a result without its call."""
        if reply.api.name == "responses":
            self.update((str(call.id), call) for call in reply.calls)
            while len(self) > _MOST_HELD_CALLS:
                self.popitem(last=False)
