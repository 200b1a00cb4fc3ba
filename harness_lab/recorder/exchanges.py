"""Records each HTTP call as it ends."""

import os
import time
from collections.abc import Callable
from typing import Any

from .bodies import reply_fields, request_fields
from .calls import HttpCall, HttpReply, Observer
from .events import Events
from .frameworks import agent_name
from .parts import Line
from .places import line_that_called
from .routes import asks_a_model
from .secrets.names import REDACTED, may_carry_credential
from .secrets.scrubbing import withhold_named

_HEADERS_OF_A_MODEL = ("content-type", "retry-after", "retry-after-ms", "x-should-retry")
_HEADERS_LEFT_OUT = ("content-encoding", "content-length", "transfer-encoding", "set-cookie")
_SHORTEST_KEY = 4


class Exchanges:
    """Without `all_http`, it keeps to the calls of models."""

    def __init__(self, events: Events, *, all_http: bool) -> None:
        self._events, self._all_http = events, all_http
        self._credentials: list[tuple[str, str]] = []
        self._key_names: set[str] = set()
        # Each is shown a request to a model, and may say that it is not to be recorded.
        self.inspectors: list[Callable[[Line], bool | None]] = []
        # The calls that wait for their reply, by the id of the `HttpCall`.
        self.open: dict[int, Line] = {}

    def observe(self, call: HttpCall) -> Observer | None:
        """For `calls.observers`."""
        events, is_model = self._events, asks_a_model(call)
        if events.is_busy or not (is_model or self._all_http):
            return None
        source, agent = line_that_called(), agent_name() if is_model else None
        if (event := events.aside(lambda: self._begin(call, is_model))) is None:
            return None
        named = {"source": source, "agent": agent, "in_process": call.in_process or None}
        event.update((key, value) for key, value in named.items() if value)
        self.open[id(call)] = event

        def ended(ending: HttpReply | BaseException) -> None:
            self.open.pop(id(call), None)
            event["ended"] = round(time.time(), 6)
            if (fields := events.aside(lambda: _ending(ending, is_model))) is not None:
                events.end({**event, **fields})

        return ended

    def _begin(self, call: HttpCall, is_model: bool) -> Line | None:
        keys = self._withhold(call)
        fields = _request(call)
        if is_model and any(inspect(fields) is False for inspect in self.inspectors):
            return None
        event = {**self._events.begin("model" if is_model else "http"), **fields}
        if is_model and any(name.lower() == "sec-websocket-key" for name in call.headers):
            event["over_websocket"] = True
        if keys:
            event["variables"] = keys
        if is_model:
            self._events.after.set(event["id"])
        return event

    def _withhold(self, call: HttpCall) -> list[str]:
        """Gives the names of the variables that held a key, the first time that each is sent."""
        named = _credentials_in(call)
        if named == self._credentials:
            return []
        withhold_named(named)
        self._credentials = named
        sent = {word for _, value in named for word in value.split() if len(word) >= _SHORTEST_KEY}
        names = {name for name, value in os.environ.items() if value in sent} - self._key_names
        self._key_names |= names
        return sorted(names)


def event_of_ended_call(call: HttpCall, ending: HttpReply | BaseException) -> Line:
    """For a call that another tool saw. It has no id and no times, and is yet to be `cleaned`."""
    withhold_named(_credentials_in(call))
    is_model = asks_a_model(call)
    return {"event": "model" if is_model else "http", **_request(call), **_ending(ending, is_model)}


def _credentials_in(call: HttpCall) -> list[tuple[str, str]]:
    from urllib.parse import parse_qsl

    query = call.url.partition("?")[2]
    named = [*call.headers.items(), *(parse_qsl(query) if query else ())]
    return [(name, str(value)) for name, value in named if may_carry_credential(name)]


def _request(call: HttpCall) -> Line:
    fields = {"method": call.method, "url": _without_credentials(call.url)}
    return fields | (
        request_fields(call.body) if call.body_is_known else {"request_left_out": True}
    )


def _without_credentials(url: str) -> str:
    scheme, slashes, rest = url.partition("://")
    address, mark, query = rest.partition("?")
    host, slash, path = address.partition("/")
    pairs = (pair.partition("=") for pair in query.split("&"))
    query = "&".join(
        name + equals + (REDACTED if value and _is_a_key(name, value) else value)
        for name, equals, value in pairs
    )
    return f"{scheme}{slashes}{host.rpartition('@')[2]}{slash}{path}{mark}{query}"


def _is_a_key(name: str, value: str) -> bool:
    """`?key=price` names a column."""
    return may_carry_credential(name) and not (value.isalpha() and len(value) < 16)


def _ending(ending: HttpReply | BaseException, is_model: bool) -> Line:
    if isinstance(ending, BaseException):
        return _failure(ending)
    headers = {str(name).lower(): str(value) for name, value in ending.headers.items()}
    kept = {
        name: value
        for name, value in headers.items()
        if (name in _HEADERS_OF_A_MODEL if is_model else name not in _HEADERS_LEFT_OUT)
    }
    fields: Line = {"status": ending.status, "headers": kept}
    fields |= reply_fields(ending.body, of_a_model=is_model)
    if ending.error is not None:
        return fields | _failure(ending.error)
    return fields if ending.whole else {**fields, "left_early": True}


def _failure(error: Any) -> Line:
    """Only the type is kept, since the text may hold a key in a URL."""
    if isinstance(error, Exception):
        return {"error": type(error).__name__}
    return {"cancelled": True}
