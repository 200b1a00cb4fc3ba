"""Puts a guard around a run, and the hooks that tell it of effects into the process."""

import gc
import os
import socket
import sqlite3
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

from . import connections, databases, files, processes
from .drivers import Drivers, python_sockets
from .guard import Guard, current_guard

T = TypeVar("T")

_EVENTS = {**files.EVENTS, **databases.EVENTS, **connections.EVENTS, **processes.EVENTS}
_drivers = Drivers()
# A few seconds in all, in a command that runs long loops of its own.
_MOST_LOOKS_IN_A_COMMAND = 200_000


class _Handles:
    """Finds the files, connections and sockets that were opened where no guard saw it."""

    def __init__(self) -> None:
        self.has_new_file = False
        self.has_new_database = True
        self._without_object: set[tuple[int, int]] = set()

    def find(self) -> None:
        """A look at every object is slow, so it needs a reason."""
        is_needed = self.has_new_database or (
            self.has_new_file and not files.unwatched_descriptors() <= self._without_object
        )
        self.has_new_file = self.has_new_database = False
        if not is_needed:
            return
        kinds = (*files.FILE_TYPES, sqlite3.Connection, socket.socket)
        types = {each for kind in kinds for each in _with_subclasses(kind)}
        for found in [each for each in gc.get_objects() if type(each) in types]:
            if isinstance(found, sqlite3.Connection):
                databases.watch_connection(found)
            elif isinstance(found, socket.socket):
                python_sockets.add(found)
            else:
                files.watch_open_file(found)
        self._without_object = files.unwatched_descriptors()


def _with_subclasses(kind: type) -> Iterator[type]:
    yield kind
    subclass: type
    for subclass in type.__subclasses__(kind):
        yield from _with_subclasses(subclass)


_handles = _Handles()


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    judge = _EVENTS.get(event)
    if judge is None:
        if event == "socket.__new__" and isinstance(arguments[0], socket.socket):
            python_sockets.add(arguments[0])
        return
    guard = current_guard()
    if event == "open" and arguments[2] & files.WRITING:
        _handles.has_new_file |= not (guard and guard.stops)
        if arguments[2] & os.O_RDWR:
            files.note_judged(arguments[0])
    elif event == "sqlite3.connect" and guard is None:
        _handles.has_new_database = True
    if guard is not None:
        judge(guard, *arguments)


@cache
def listen_for_effects() -> None:
    """Outside a guarded run, none of these hooks changes anything."""
    sys.addaudithook(_hear)
    files.watch_descriptors()
    connections.watch_sends()
    processes.watch_pools()


def watch_from_now_on(guard: Guard) -> None:
    """For a guard that lasts as long as the process, which has opened nothing of its own yet."""
    _drivers.take_stock()
    if tracer := _drivers.tracer(guard, _MOST_LOOKS_IN_A_COMMAND):
        threading.settrace(tracer)
        sys.settrace(tracer)


def look_back(guard: Guard) -> None:
    """Finds the effects that could not be seen coming."""
    files.flush_open_files()
    databases.check_connections(guard)
    _drivers.check(guard)


def stopping_effects(guard: Guard, work: Callable[[], T], *, look_closely: bool) -> T:
    """Does the run itself. `look_closely` also finds a driver that connects and soon closes."""
    if not guard.stops:
        return work()
    _handles.find()
    files.flush_open_files(earlier_writes=True)
    databases.arm_connections()
    _drivers.take_stock()
    try:
        with _drivers.looking_closely(guard) if look_closely else nullcontext():
            result = work()
        look_back(guard)
    finally:
        databases.let_go_of_connections()
    return result


@contextmanager
def asking_a_model() -> Iterator[None]:
    """Around the body of a model step, which may reach its model through a driver written in C."""
    if (guard := current_guard()) is None or not guard.stops:
        yield
        return
    _drivers.check(guard)
    try:
        yield
    finally:
        _drivers.leave_to_the_model()
