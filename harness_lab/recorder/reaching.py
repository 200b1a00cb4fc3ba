"""Notes what a replayed process ran: some files line by line, and all others by function."""

import atexit
import json
import os
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from .events import Events

REACH_VARIABLE = "HARNESS_LAB_REACH"

Tracer = Callable[..., Any]


def note_what_runs(events: Events, list_of_files: str) -> None:
    """`list_of_files` names a JSON file with the real paths that are wanted line by line."""
    with open(list_of_files, encoding="utf-8") as file:
        tracer = _Tracer(events, frozenset(json.load(file)))
    events.note("reach", python=sys.executable, tag=sys.implementation.cache_tag, path=sys.path[:])
    atexit.register(tracer.at_exit)
    sys.addaudithook(tracer.hear)
    tracer.start()


class _OfThisThread(threading.local):
    guest: Tracer | None = None


class _Tracer:
    """Python has one trace function a thread, so any other is called from this one."""

    def __init__(self, events: Events, wanted: frozenset[str]) -> None:
        self._events, self._wanted = events, wanted
        self._thread = _OfThisThread()
        self._real_gettrace, self._real_settrace = sys.gettrace, sys.settrace
        # For each file as its code names it: the lines where functions begin, and its real path.
        self._entered: dict[str, set[int]] = {}
        self._followed: dict[str, str] = {}
        self._lines: set[tuple[str, int]] = set()
        self._opened: set[str] = set()

    def start(self) -> None:
        self._thread.guest = sys.gettrace()
        sys.settrace, sys.gettrace = self._settrace, lambda: self._thread.guest
        # A new thread passes this to `sys.settrace`.
        threading.settrace(threading.gettrace() or _no_tracing)
        self._real_settrace(self._on_call)

    def _settrace(self, guest: Tracer | None) -> None:
        self._thread.guest = None if guest is _no_tracing else guest
        self._real_settrace(self._on_call)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Tracer | None:
        code = frame.f_code
        file = code.co_filename
        if (entered := self._entered.get(file)) is None:
            entered = self._entered[file] = set()
            if (path := os.path.realpath(file)) in self._wanted:
                self._followed[file] = path
        entered.add(code.co_firstlineno)
        guest = self._thread.guest
        theirs = guest(frame, event, argument) if guest else None
        return self._following(self._followed[file], theirs) if file in self._followed else theirs

    def _following(self, path: str, theirs: Tracer | None) -> Tracer:
        def on_line(frame: FrameType, event: str, argument: Any) -> Tracer:
            nonlocal theirs
            if event == "line" and (place := (path, frame.f_lineno)) not in self._lines:
                self._lines.add(place)
                # At once, since a worker process may end with no word to `atexit`.
                self._events.note("reach", file=path, line=frame.f_lineno)
            if theirs is not None and self._thread.guest is not None:
                theirs = theirs(frame, event, argument) or theirs
            return on_line

        return on_line

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike):
            self._opened.add(os.fsdecode(arguments[0]))

    def at_exit(self) -> None:
        # A tracer that is written in C, as that of coverage.py is, takes our place unasked.
        is_whole = self._real_gettrace() == self._on_call
        self._real_settrace(None)
        entered = [[os.path.realpath(f), list(lines)] for f, lines in list(self._entered.items())]
        opened = [os.path.realpath(f) for f in list(self._opened) if not f.endswith(".pyc")]
        path = list(map(str, sys.path))
        self._events.note("reach", entered=entered, opened=opened, is_whole=is_whole, path=path)


def _no_tracing(_frame: FrameType, _event: str, _argument: Any) -> None:
    return None
