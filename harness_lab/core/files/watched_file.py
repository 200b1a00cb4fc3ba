"""A recording that several watchers write at once, and that one of them may replace.

Every watcher holds a shared lock on a hidden note beside the file. The first of them writes there
where the earlier runs end. Only those are ever dropped, and only once a new run is stored.
"""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import FileIO
from pathlib import Path
from typing import BinaryIO

import portalocker

from harness_lab.core.files.writing import (
    FilePath,
    append_whole,
    explaining_failure,
    is_at,
    locked,
    make_parents,
    private,
    swap_in,
)

_COMPARED_BYTES = 4096


class WatchedFile:
    """Until `close`, no watcher drops a run that is added to the file from now on."""

    def __init__(self, path: FilePath) -> None:
        self._path, self._note = path, _note_beside(path)
        with explaining_failure(path):
            make_parents(self._note)
            while True:
                self._held = open(self._note, "a+b", buffering=0, opener=private)  # noqa: SIM115
                if _is_alone(self._held):
                    self._held.truncate(0)
                    if os.path.exists(path):
                        with locked(path) as file:
                            self._held.write(_mark(file, file.seek(0, os.SEEK_END)))
                portalocker.lock(self._held, portalocker.LOCK_SH)
                # The last watcher may have removed the note as it left.
                if is_at(self._held, self._note):
                    return
                self._held.close()

    def close(self) -> None:
        # A forked process shares the lock, so only a new one shows whether anyone is left.
        self._held.close()
        with suppress(OSError), open(self._note, "r+b") as note:
            if _is_alone(note) and is_at(note, self._note):
                self._note.unlink()

    @property
    def held_earlier_runs(self) -> bool:
        with explaining_failure(self._path), locked(self._path) as file:
            return self._end_of_earlier(file) > 0

    def append(self, lines: bytes) -> None:
        with explaining_failure(self._path), locked(self._path) as file:
            append_whole(file, lines)

    def replace_added(self, lines: bytes, may_go: Callable[[bytes], bool]) -> bool:
        """Puts the lines in place of all that the present watchers added, if that `may_go`."""
        with explaining_failure(self._path), locked(self._path) as file:
            end = file.seek(self._end_of_earlier(file))
            if not may_go(file.readall()):
                return False
            if lines:
                swap_in(self._path, [lines])
                os.truncate(self._note, 0)
            else:
                file.truncate(end)
            return True

    def drop_earlier_runs(self) -> None:
        """Drops what the file held before the present watchers began, if that is still there."""
        with explaining_failure(self._path), locked(self._path) as file:
            if file.seek(self._end_of_earlier(file)):
                swap_in(self._path, iter(partial(file.read, 1 << 20), b""))
            os.truncate(self._note, 0)

    def _end_of_earlier(self, file: FileIO) -> int:
        mark = self._note.read_bytes()
        end = int(mark.partition(b" ")[0] or 0)
        return end if end and mark == _mark(file, end) else 0


def _note_beside(path: FilePath) -> Path:
    file = Path(os.path.realpath(path))
    return file.with_name(f".{file.name[:200]}.watched")


def _mark(file: BinaryIO, end: int) -> bytes:
    """No longer fits once something else has replaced or rewritten the file."""
    start = file.seek(max(0, end - _COMPARED_BYTES))
    return f"{end} {os.fstat(file.fileno()).st_ino} {zlib.crc32(file.read(end - start))}".encode()


def _is_alone(note: BinaryIO) -> bool:
    try:
        portalocker.lock(note, portalocker.LOCK_EX | portalocker.LOCK_NB)
    except portalocker.LockException:
        return False
    return True
