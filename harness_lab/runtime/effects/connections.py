"""Effects through Python's sockets: a new connection, or data sent on one that is open."""

import ipaddress
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from harness_lab.recorder.calls import HttpCall
from harness_lab.recorder.routes import asks_a_model
from harness_lab.runtime.effects.guard import Guard, belongings, current_guard

_is_asking: ContextVar[bool] = ContextVar("harness_lab_asking_a_model", default=False)
_TLS_RECORDS = tuple(bytes([kind, 3]) for kind in range(20, 24))


@contextmanager
def sending(call: HttpCall) -> Iterator[None]:
    """Counts a request to a model, and lets its connection through."""
    guard = current_guard()
    if guard is None or not asks_a_model(call):
        yield
        return
    address = urlsplit(call.url)
    # Our own proxy counts what it sends on.
    if not _is_own_server((address.hostname, address.port)):
        guard.calls.note_request()
    token = _is_asking.set(True)
    try:
        yield
    finally:
        _is_asking.reset(token)


def is_for_the_model(guard: Guard) -> bool:
    return _is_asking.get() or guard.calls.in_model_step


def _reaching(guard: Guard, verb: str, peer: Any) -> None:
    if not is_for_the_model(guard) and not _is_own_server(peer):
        where = f"{peer[0]} port {peer[1]}" if isinstance(peer, tuple) else peer
        guard.other_connection = guard.other_connection or str(where)
        guard.effect(f"{verb} {where}")


def _is_own_server(address: Any) -> bool:
    """Whether the run itself, or its set-up, listens there."""
    if not isinstance(address, tuple):
        return isinstance(address, str) and belongings.holds_path(address)
    host, port = address[:2]
    try:
        is_here = host == "localhost" or (ip := ipaddress.ip_address(host)).is_loopback
        is_here = is_here or ip.is_unspecified
    except ValueError:
        return False
    return is_here and any(_port_of(each) == port for each in tuple(belongings.servers))


def _port_of(listener: socket.socket) -> int | None:
    with suppress(OSError):
        if isinstance(address := listener.getsockname(), tuple):
            return int(address[1])
    return None


def _binding(guard: Guard, listener: socket.socket, _address: Any) -> None:
    guard.has_own_server = True
    with suppress(TypeError):
        belongings.servers.add(listener)


def _connecting(guard: Guard, _socket: socket.socket, peer: Any) -> None:
    if peer is not None:
        _reaching(guard, "connect to", peer)


EVENTS: dict[str, Callable[..., None]] = {
    "socket.bind": _binding,
    "socket.connect": _connecting,
    "socket.sendto": _connecting,
    "socket.sendmsg": _connecting,
}


def watch_sends() -> None:
    """No audit event tells of data that goes out on an open connection."""
    for owner, method in (
        (socket.socket, "send"),
        (socket.socket, "sendall"),
        (socket.socket, "sendmsg"),
        (ssl.SSLSocket, "send"),
        (ssl.SSLSocket, "write"),
        (ssl.SSLObject, "write"),
    ):
        setattr(owner, method, _guarded(getattr(owner, method)))


def _guarded(send: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(send)
    def guarded(channel: Any, data: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (guard := current_guard()) is not None and not is_for_the_model(guard):
            _sending_on(guard, channel, data)
        return send(channel, data, *args, **kwargs)

    return guarded


def _sending_on(guard: Guard, channel: Any, data: Any) -> None:
    if isinstance(channel, ssl.SSLObject):
        if not channel.server_side:
            _reaching(guard, "send data to", channel.server_hostname or "a TLS server")
        return
    # What an async client encrypts was judged as plain text, and the rest is TLS's own upkeep.
    if isinstance(data, bytes | bytearray | memoryview) and bytes(data[:2]) in _TLS_RECORDS:
        return
    try:
        peer, own = channel.getpeername(), channel.getsockname()
    except OSError:
        return
    # A pair of sockets, such as an event loop's, has no address.
    if peer and not _is_own_server(own):
        _reaching(guard, "send data to", peer)
