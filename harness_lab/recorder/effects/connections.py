"""Effects through Python's sockets: a new connection, or data sent on one that is open."""

import os
import socket
from collections.abc import Callable
from functools import wraps
from typing import Any

from ..imports import when_imported
from .addresses import LOOKUPS, is_an_outside_name
from .guard import Guard, current_guard

_TLS_RECORDS = tuple(bytes([kind, 3]) for kind in range(20, 24))


def described(peer: Any) -> str:
    return f"{peer[0]} port {peer[1]}" if isinstance(peer, tuple) else str(peer)


def _reaching(guard: Guard, verb: str, peer: Any) -> None:
    if not guard.is_for_the_model and not guard.is_own_server(peer):
        guard.reaching(verb, peer)


def _looking_up(guard: Guard, host: Any, *_: Any) -> None:
    if is_an_outside_name(host):
        guard.looking_up(os.fsdecode(host))


def _connecting(guard: Guard, _socket: socket.socket, peer: Any) -> None:
    if peer is not None:
        _reaching(guard, "connect to", peer)


def _sending_to(guard: Guard, channel: socket.socket, peer: Any) -> None:
    if peer is not None:
        _reaching(guard, "send data to", peer)


EVENTS: dict[str, Callable[..., None]] = {
    "socket.bind": lambda guard, listener, _address: guard.binding(listener),
    **dict.fromkeys(LOOKUPS, _looking_up),
    "socket.connect": _connecting,
    **dict.fromkeys(("socket.sendto", "socket.sendmsg"), _sending_to),
}


def watch_sends() -> None:
    """No audit event tells of data that goes out on an open connection."""
    for method in ("send", "sendall", "sendmsg"):
        _guard(socket.socket, method, _sending_on)
    when_imported("ssl", _watch_encrypted_sends)


def _watch_encrypted_sends(ssl: Any) -> None:
    _guard(ssl.SSLSocket, "send", _sending_on)
    _guard(ssl.SSLSocket, "write", _sending_on)
    _guard(ssl.SSLObject, "write", _encrypting)


def _guard(owner: type, method: str, judge: Callable[[Guard, Any, Any], None]) -> None:
    send = getattr(owner, method)

    @wraps(send)
    def guarded(channel: Any, data: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (guard := current_guard()) is not None and not guard.is_for_the_model:
            judge(guard, channel, data)
        return send(channel, data, *args, **kwargs)

    setattr(owner, method, guarded)


def _encrypting(guard: Guard, channel: Any, _data: Any) -> None:
    if not channel.server_side:
        _reaching(guard, "send data to", channel.server_hostname or "a TLS server")


def _sending_on(guard: Guard, channel: Any, data: Any) -> None:
    # What an async client encrypts was judged as plain text, and the rest is TLS's own upkeep.
    if isinstance(data, bytes | bytearray | memoryview) and bytes(data[:2]) in _TLS_RECORDS:
        return
    try:
        peer, own = channel.getpeername(), channel.getsockname()
    except OSError:
        return
    # A pair of sockets, such as an event loop's, has no address.
    if peer and not guard.is_own_server(own):
        _reaching(guard, "send data to", peer)
