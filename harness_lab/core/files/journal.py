"""A file that grows by one line of JSON at a time, and outlives its writer."""

import json
from collections.abc import Iterable, Iterator
from io import FileIO
from pathlib import Path
from typing import Any

import portalocker

from harness_lab.core.errors import UsageError
from harness_lab.core.files.kinds import Kind, refuse_other_kind
from harness_lab.core.files.writing import (
    append_whole,
    explaining_failure,
    is_at,
    make_parents,
    private,
    to_json,
)
from harness_lab.recorder.secrets.scrubbing import Redacted, json_scrubber


class JournalInUse(UsageError):
    """Another writer that is still alive owns the journal."""


def owned(path: Path) -> FileIO:
    """Opens the file for its one owner. The lock ends with the file's closing or its process."""
    with explaining_failure(path):
        make_parents(path)
        refuse_other_kind(path, Kind.JOURNAL)
        while True:
            file = open(path, "ab", buffering=0, opener=private)  # noqa: SIM115
            try:
                portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
            except portalocker.LockException as error:
                file.close()
                # portalocker 2.7, which CrewAI pins, has no error of its own for this.
                is_held = isinstance(error.__context__, BlockingIOError)
                if not (is_held or isinstance(error, portalocker.AlreadyLocked)):
                    raise UsageError(f"cannot lock {path}: {error}") from None
                raise JournalInUse(
                    f"another sweep is using the journal {path}; wait for it, or name another file"
                ) from None
            # The last owner may have moved or removed it before letting go.
            if is_at(file, path):
                return file
            file.close()


class JournalFile:
    """Lines go to the operating system at once, redacted, so `kill -9` loses none."""

    def __init__(self, path: Path, *, afresh: bool) -> None:
        """`afresh` keeps a journal that is there, with `.old` added to its name."""
        self._path = path
        self._scrub = json_scrubber()
        self._file = owned(path)
        with explaining_failure(path):
            if afresh and path.stat().st_size:
                with self._file:
                    refuse_other_kind(f"{path}.old", Kind.JOURNAL)
                    path.replace(f"{path}.old")
                    self._file = owned(path)

    def append(self, entries: Iterable[dict[str, Any]]) -> None:
        texts = [
            to_json(e) if isinstance(e, Redacted) else json.dumps(self._scrub(e)) for e in entries
        ]
        data = "\n".join([*texts, ""]).encode(errors="backslashreplace")
        with explaining_failure(self._path):
            append_whole(self._file, data)

    def close(self) -> None:
        self._file.close()


def recover_entries(path: Path) -> Iterator[tuple[int, Any]]:
    """Each entry with its line number. A torn last line is cut off the file, so more can follow."""
    try:
        with path.open("r+b") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    file.truncate(file.tell() - len(line))
                elif line.decode("utf-8-sig", "replace").strip():
                    yield number, _parsed(line, path, number)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def _parsed(line: bytes, path: Path, number: int) -> Any:
    try:
        return json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        raise UsageError(f"{path}, line {number}: not valid JSON in UTF-8") from None
