"""A file that grows by one line of JSON at a time, and outlives its writer."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from harness_lab.errors import UsageError
from harness_lab.files.writing import Redacted, json_scrubber, to_json


class JournalFile:
    """Lines go to the operating system at once, redacted, so `kill -9` loses none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._scrub = json_scrubber()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("ab", buffering=0)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None

    def append(self, entries: Iterable[dict[str, Any]]) -> None:
        texts = [
            to_json(e) if isinstance(e, Redacted) else json.dumps(self._scrub(e)) for e in entries
        ]
        data = "\n".join([*texts, ""]).encode(errors="backslashreplace")
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise UsageError(f"cannot write {self._path}: {error.strerror}") from None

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
