"""Effects of drivers written in C. Python hears nothing of them, but Linux shows what they hold."""

import os
import select
import socket
import struct
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from types import FrameType
from typing import Any, NamedTuple
from weakref import WeakSet

from .connections import described
from .files import is_judged_already
from .guard import Guard
from .stack import is_users

_WRITABLE = getattr(select, "EPOLLOUT", 0)
_DESCRIPTORS = "/proc/self/fd"
# `tcpi_data_segs_out`, in the `tcp_info` of <linux/tcp.h>.
_SEGMENTS_SENT = struct.Struct("156xI")

# Enough for the glue of an agent, and a tenth of a second in a long loop.
_MOST_LOOKS = 20_000
# The other modules judge these as they are used.
python_sockets: WeakSet[socket.socket] = WeakSet()


class _Connection(NamedTuple):
    """With no `peer`, a socket that is not connected yet."""

    descriptor: int
    peer: Any = ""
    segments_sent: int | None = 0


class Drivers:
    """The outgoing connections and the writable files of this process that are not Python's."""

    def __init__(self) -> None:
        self.is_possible = os.path.isdir(_DESCRIPTORS)
        # By the name that Linux gives each socket. None is one that is not watched.
        self._known: dict[str, _Connection | None] = {}
        self._files: dict[str, tuple[int, int] | None] = {}
        self._first_free = -1
        self._looking = threading.Lock()
        self._taken_data: select.epoll | None = None

    def take_stock(self) -> None:
        """Whatever has happened until now is not the harness's doing."""
        self._changes()
        self._changed_files()
        self._files = {path: state for path, state in self._files.items() if state is not None}

    def leave_to_the_model(self) -> None:
        """What has been used since the last look is the model's connection, from now on."""
        self._known |= dict.fromkeys(self._changes())

    def check(self, guard: Guard) -> None:
        # One look at a time is enough, whichever thread takes it.
        if not self._looking.acquire(blocking=False):
            return
        try:
            for verb, peer in self._changes().values():
                if not guard.is_own_server(peer):
                    guard.past_effect(f"{verb} to {described(peer)}, through a driver written in C")
            for path in self._changed_files():
                if not guard.holds_path(path):
                    guard.past_effect(f"changed {path}, through a driver written in C")
        finally:
            self._looking.release()

    def _changed_files(self) -> list[str]:
        before, self._files = self._files, {path: _state_of(path) for path in self._files}
        return [path for path, state in before.items() if self._files[path] != state]

    def _changes(self) -> dict[str, tuple[str, Any]]:
        changes: dict[str, tuple[str, Any]] = {}
        if not self.is_possible:
            return changes
        if (first_free := _first_free_descriptor()) != self._first_free:
            self._first_free = first_free
            self._list_descriptors()
        used = dict(self._taken_data.poll(0)) if self._taken_data else {}
        for name, before in tuple(self._known.items()):
            if before is not None and _name_of(before.descriptor) == name:
                now = self._known[name] = _connection_at(before.descriptor)
                if now is not None and now.segments_sent is None and not before.peer:
                    self._listen_to(now.descriptor)
                if now is not None and (now != before or used.get(now.descriptor) == _WRITABLE):
                    changes[name] = ("sent data" if before.peer else "connected", now.peer)
        return changes

    def _listen_to(self, descriptor: int) -> None:
        """A Unix socket counts nothing, but becomes writable anew whenever its peer takes data."""
        self._taken_data = self._taken_data or select.epoll()
        with suppress(OSError):
            self._taken_data.register(descriptor, _WRITABLE | select.EPOLLET)
        self._taken_data.poll(0)

    def _list_descriptors(self) -> None:
        held = {
            _name_of(descriptor): descriptor for descriptor in map(int, os.listdir(_DESCRIPTORS))
        }
        self._files = {
            **{path: _state_of(path) for path in held if _is_a_drivers_file(path, held[path])},
            **self._files,
        }
        sockets = {name: held[name] for name in held if name.startswith("socket:")}
        known, self._known = self._known, {}
        for name, descriptor in sockets.items():
            if name in known:
                self._known[name] = known[name]
            elif _is_pythons(descriptor) or _is_serving(descriptor, sockets.values()):
                self._known[name] = None
            else:
                self._known[name] = _Connection(descriptor)

    def tracer(self, guard: Guard, most_looks: int) -> Callable[..., Any] | None:
        """Looks after each line of the user's, before a new connection can be used and closed."""
        looks = count()

        def look(_frame: FrameType, _event: str, _argument: Any) -> Any:
            if next(looks) > most_looks:
                sys.settrace(None)
            elif guard.is_for_the_model:
                self.leave_to_the_model()
            else:
                self.check(guard)
            return look

        def on_call(frame: FrameType, _event: str, _argument: Any) -> Any:
            if is_users(frame.f_code.co_filename):
                return look
            frame.f_trace_lines = False
            caller = frame.f_back
            return look if caller is not None and is_users(caller.f_code.co_filename) else None

        # A debugger or a coverage tool keeps its place.
        return on_call if self.is_possible and sys.gettrace() is None else None

    @contextmanager
    def looking_closely(self, guard: Guard) -> Iterator[None]:
        if (tracer := self.tracer(guard, _MOST_LOOKS)) is None:
            yield
            return
        sys.settrace(tracer)
        try:
            yield
        finally:
            sys.settrace(None)


def _first_free_descriptor() -> int:
    """It is higher once something has been opened, and costs far less than a listing."""
    os.close(descriptor := os.open("/", os.O_PATH))
    return descriptor


def _name_of(descriptor: int) -> str:
    try:
        return os.readlink(f"{_DESCRIPTORS}/{descriptor}")
    except OSError:
        return ""


def _is_a_drivers_file(path: str, descriptor: int) -> bool:
    """A database opens its file to read and write. An inherited log is open only to write."""
    import fcntl

    with suppress(OSError):
        if os.path.isfile(path) and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_RDWR:
            return not is_judged_already(path)
    return False


def _state_of(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns
    return None


def _is_pythons(descriptor: int) -> bool:
    return any(each.fileno() == descriptor for each in tuple(python_sockets))


@contextmanager
def _borrowed(descriptor: int) -> Iterator[socket.SocketType]:
    was_blocking = os.get_blocking(descriptor)
    view = socket.SocketType(fileno=descriptor)
    try:
        yield view
    finally:
        view.detach()
        # A default timeout makes every new socket object non-blocking.
        os.set_blocking(descriptor, was_blocking)


def _connection_at(descriptor: int) -> _Connection | None:
    with suppress(OSError, struct.error), _borrowed(descriptor) as view:
        try:
            peer = view.getpeername()
        except OSError:
            return _Connection(descriptor)
        if not peer or view.family == socket.AF_NETLINK:
            return None
        if view.family == socket.AF_UNIX:
            return _Connection(descriptor, os.fsdecode(peer), None)
        info = view.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _SEGMENTS_SENT.size)
        return _Connection(descriptor, peer, *_SEGMENTS_SENT.unpack(info))
    return None


def _is_serving(descriptor: int, others: Iterable[int]) -> bool:
    """Whether it listens or was accepted, as that on which a notebook sends what is printed."""
    with suppress(OSError), _borrowed(descriptor) as view:
        own = view.getsockname()
        for other in others:
            with suppress(OSError), _borrowed(other) as server:
                listens = server.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
                if listens and _port_or_path(server.getsockname()) == _port_or_path(own):
                    return True
    return False


def _port_or_path(address: Any) -> Any:
    return address[1] if isinstance(address, tuple) else address
