"""The hook on websockets, for OpenAI's Responses API. It serves observers only.

Each `response.create` is offered as the streamed POST that it stands for, and its events as the
reply. An interceptor cannot answer it, since the program has connected before it asks.
"""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any

from . import calls
from .calls import Tap
from .framing import Headers, call_of
from .offering import tap_for

_CREATE = "response.create"
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "error")
_HEAD = (200, Headers([("Content-Type", "text/event-stream")]))
# A connection's attribute: the calls that wait for events, oldest first, by their `stream_id`.
_LANES = "_harness_lab_lanes"


def hook(client: Any) -> None:
    owner = client.ClientConnection
    plain_send, plain_receive, plain_close = owner.send, owner.recv, owner.close

    @wraps(plain_send)
    def send(connection: Any, message: Any, *args: Any, **options: Any) -> Any:
        _sending(connection, message)
        return plain_send(connection, message, *args, **options)

    @wraps(plain_receive)
    def receive(connection: Any, *args: Any, **options: Any) -> Any:
        with _waiting(connection):
            return _received(connection, plain_receive(connection, *args, **options))

    @wraps(plain_close)
    def close(connection: Any, *args: Any, **options: Any) -> Any:
        _closing(connection)
        return plain_close(connection, *args, **options)

    @wraps(plain_send)
    async def send_async(*args: Any, **options: Any) -> Any:
        return await send(*args, **options)

    @wraps(plain_receive)
    async def receive_async(connection: Any, *args: Any, **options: Any) -> Any:
        with _waiting(connection):
            return _received(connection, await plain_receive(connection, *args, **options))

    @wraps(plain_close)
    async def close_async(*args: Any, **options: Any) -> Any:
        return await close(*args, **options)

    if iscoroutinefunction(plain_send):
        owner.send, owner.recv, owner.close = send_async, receive_async, close_async
    else:
        owner.send, owner.recv, owner.close = send, receive, close


def _sending(connection: Any, message: Any) -> None:
    with suppress(Exception):
        handshake = connection.request
        if not calls.observers or not handshake.path.partition("?")[0].endswith("/responses"):
            return
        event = json.loads(message)
        if event.pop("type") != _CREATE:
            return
        lane = event.pop("stream_id", None)
        protocol, headers = connection.protocol, Headers(handshake.headers.raw_items())
        uri = getattr(protocol, "uri", None) or protocol.wsuri
        url = f"{'https' if uri.secure else 'http'}://{headers['host']}{handshake.path}"
        tap = tap_for(call_of("POST", url, headers, json.dumps({**event, "stream": True}), None))
        vars(connection).setdefault(_LANES, defaultdict(deque))[lane].append(tap)


def _received(connection: Any, message: Any) -> Any:
    if lanes := vars(connection).get(_LANES):
        with suppress(Exception):
            event = json.loads(message)
            waiting = lanes[event.pop("stream_id", None)]
            waiting[0].begin(*_HEAD)
            waiting[0].feed(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
            if event["type"] in _LAST_EVENTS:
                waiting.popleft().end(whole=True)
    return message


@contextmanager
def _waiting(connection: Any) -> Iterator[None]:
    """After a timeout or a cancellation the program may read on."""
    try:
        yield
    except BaseException as error:
        for tap in _taps_on(connection):
            tap.interruption = error
        if isinstance(error, Exception) and not isinstance(error, TimeoutError):
            _closing(connection)
        raise


def _closing(connection: Any) -> None:
    for tap in _taps_on(connection):
        tap.end(whole=False)


def _taps_on(connection: Any) -> list[Tap]:
    lanes = tuple(vars(connection).get(_LANES, {}).values())
    return [tap for waiting in lanes for tap in tuple(waiting)]
