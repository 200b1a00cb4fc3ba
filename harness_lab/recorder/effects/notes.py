"""The file through which a contained command's processes tell each other, and us, what they do."""

import json
import os
from typing import Any


class Notes:
    """One line for each note, which any process may append."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._path = os.path.join(folder, "notes.jsonl")
        self._read_to = 0
        self._values: dict[str, list[Any]] = {}

    def add(self, kind: str, value: Any) -> None:
        with open(self._path, "ab", buffering=0) as file:
            file.write(json.dumps([kind, value]).encode() + b"\n")

    def all(self, kind: str) -> list[Any]:
        start = self._read_to
        with open(self._path, "rb") as file:
            file.seek(start)
            whole_lines = file.read().rpartition(b"\n")[0]
        if whole_lines:
            for each_kind, value in map(json.loads, whole_lines.split(b"\n")):
                self._values.setdefault(each_kind, []).append(value)
            # Two threads may read a note twice, which does no harm, but neither skips one.
            self._read_to = start + len(whole_lines) + 1
        return self._values.get(kind, [])

    def is_own_file(self, path: object) -> bool:
        return path == self._path
