"""Which addresses are a contained command's own, in whichever of its processes they were bound."""

import ipaddress
import os
import socket
from contextlib import suppress
from functools import wraps
from typing import Any

from .notes import Notes
from .places import is_within

LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname")
_LISTENING = "0A"


def is_this_machine(host: Any) -> bool:
    name = os.fsdecode(host or "localhost").lower()
    try:
        address = ipaddress.ip_address(name.removeprefix("::ffff:"))
    except ValueError:
        return name in ("localhost", socket.gethostname().lower()) or name.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def is_an_outside_name(host: Any) -> bool:
    """Whether to look it up would ask a name server."""
    with suppress(ValueError):
        ipaddress.ip_address(os.fsdecode(host or ""))
        return False
    return not is_this_machine(host)


def local_key(address: Any) -> int | str | None:
    """The port or the path of an address on this machine."""
    if isinstance(address, tuple):
        is_local = isinstance(address[0], str | bytes) and is_this_machine(address[0])
        return address[1] if is_local else None
    name = os.fsdecode(bytes(address) if isinstance(address, bytearray | memoryview) else address)
    return f"@{name[1:]}" if name.startswith("\0") else name and os.path.realpath(name)


def in_words(address: Any) -> str:
    """`localhost` is one address on some machines and two on others, so all are written alike."""
    if not isinstance(address, tuple):
        return str(local_key(address))
    host = "127.0.0.1" if local_key(address) is not None else address[0]
    return f"{os.fsdecode(host) if isinstance(host, bytes) else host}:{address[1] or 0}"


def has_a_listener(key: int | str) -> bool:
    """In this process's network. False where the system does not tell."""
    for table in ("tcp", "tcp6") if isinstance(key, int) else ("unix",):
        with suppress(OSError), open(f"/proc/net/{table}", errors="replace") as lines:
            for row in map(str.split, lines):
                if isinstance(key, str):
                    if row[7:] and key in (row[7], os.path.realpath(row[7])):
                        return True
                elif row[3] == _LISTENING and row[1].endswith(f":{key:04X}"):
                    return True
    return False


class OwnAddresses:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._shared = notes.all("settings")[0]["shared"]
        self._known: set[int | str] = set()

    def __contains__(self, address: Any) -> bool:
        key = local_key(address)
        if key is None or key in self._known:
            return key is not None
        if isinstance(key, str) and is_within(key, self._shared):
            return True
        self._known.update(self._notes.all("bound"))
        return key in self._known

    def watch_binding(self) -> None:
        """The audit event comes before the system has chosen a port, or has refused one."""
        plain = socket.socket.bind

        @wraps(plain)
        def bind(listener: socket.socket, address: Any, /) -> None:
            plain(listener, address)
            bound = listener.getsockname()
            self._notes.add("bound", bound[1] if isinstance(bound, tuple) else local_key(bound))

        socket.socket.bind = bind  # type: ignore[method-assign,assignment]
