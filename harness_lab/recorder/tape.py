"""Appends events to a recording, each at once and whole, beside any other process that does."""

import itertools
import json
import os
from stat import S_ISREG
from typing import Any

from .parts import Line, Packer
from .secrets.redacting import redactor_for_now, withhold_all_in
from .secrets.scrubbing import scrubbed

try:
    from fcntl import LOCK_EX, LOCK_UN, flock
except ImportError:  # Windows
    flock = None  # type: ignore[assignment]

FORMAT = 2
HEAD = {"format": FORMAT, "kind": "recording"}
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def encoded(lines: list[Line]) -> bytes:
    return "".join([_to_json(line) + "\n" for line in lines]).encode(errors="backslashreplace")


def cleaned(value: Any) -> Any:
    """A secret that is found may also stand elsewhere, with nothing to know it by."""
    clean = scrubbed(redactor_for_now(), value)
    if clean == value:
        return value
    withhold_all_in(value, str, healthy=False)
    return scrubbed(redactor_for_now(), value)


class Tape:
    """One process's way into the file. Its callers take turns.

    `opening` says whose events follow. It is written again if the file is replaced or emptied.
    """

    def __init__(self, path: str, opening: list[Line]) -> None:
        self._path, self._opening = path, opening
        process, numbers = opening[-1]["process"], itertools.count(1)
        self._packer = Packer(lambda: f"{process}.{next(numbers)}", cleaned)
        self._left_as: tuple[int, int] | None = None
        self._lost = 0

    def add(self, event: Line) -> None:
        """Raises OSError if it is lost. The next event that is stored says so."""
        try:
            descriptor, state = self._opened()
            try:
                self._append(descriptor, state, event)
            finally:
                if flock is not None:
                    # A process that was forked just now holds the descriptor too.
                    flock(descriptor, LOCK_UN)
                os.close(descriptor)
        except OSError:
            self._lost += 1
            self._left_as = None
            raise

    def _opened(self) -> tuple[int, os.stat_result]:
        """Anew for each event, since a program may close descriptors, fork or rotate the file."""
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
        while True:
            descriptor = os.open(self._path, flags, 0o600)
            try:
                if flock is not None:
                    flock(descriptor, LOCK_EX)
                state = os.fstat(descriptor)
            except BaseException:
                os.close(descriptor)
                raise
            # The writer before may have replaced it.
            if state.st_nlink or not state.st_size:
                return descriptor, state
            os.close(descriptor)

    def _append(self, descriptor: int, state: os.stat_result, event: Line) -> None:
        before, data = self._left_as, b""
        if before is None or before[0] != state.st_ino or before[1] > state.st_size:
            self._packer.forget()
            data = self._line_end(state) + encoded(cleaned(self._opening))
        if self._lost:
            data += encoded([{"event": "lost", "process": event["process"], "count": self._lost}])
        data += encoded(self._packer.lines_for(event))
        size = state.st_size + len(data)
        try:
            while data:
                data = data[os.write(descriptor, data) :]
        except OSError:
            if os.fstat(descriptor).st_size > state.st_size:
                os.ftruncate(descriptor, state.st_size)
            raise
        # A pipe has no size.
        self._left_as, self._lost = (state.st_ino, size if S_ISREG(state.st_mode) else 0), 0

    def _line_end(self, state: os.stat_result) -> bytes:
        """For a file whose last line lacks one."""
        if not state.st_size:
            return b""
        with open(self._path, "rb") as file:
            file.seek(-1, os.SEEK_END)
            return b"" if file.read() == b"\n" else b"\n"
