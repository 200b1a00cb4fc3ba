"""What a replay ran, as `recorder/reaching.py` noted it."""

import ast
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness_lab.analysis.blame.outline import first_line_of
from harness_lab.chat.recording.events import Recording
from harness_lab.recorder.reaching import REACH_VARIABLE


@dataclass(frozen=True)
class Python:
    """An interpreter of the command. `tag` is as in "cpython-311"."""

    executable: str
    tag: str
    path: tuple[str, ...]


@contextmanager
def asking_for_lines_of(files: Iterable[Path]) -> Iterator[dict[str, str]]:
    """The environment of a replay that notes its reach."""
    with tempfile.NamedTemporaryFile("w", prefix="harness-lab-", suffix=".json") as listed:
        json.dump([str(file) for file in files], listed)
        listed.flush()
        yield {REACH_VARIABLE: listed.name}


class Reach:
    """Unless it `is_known`, as when the first Python was killed, anything may have run.

    Unless it `is_complete`, some process told only the lines that were asked for.
    """

    def __init__(self, notes: Iterable[dict[str, Any]] = ()) -> None:
        self._lines: dict[Path, set[int]] = defaultdict(set)
        self._entered: dict[Path, set[int]] = defaultdict(set)
        self._opened: set[Path] = set()
        pythons: dict[str, Python] = {}
        endings: dict[str, bool] = {}
        for note in notes:
            process = note.get("process", "")
            if "line" in note:
                self._lines[Path(note["file"])].add(note["line"])
            elif "python" in note:
                pythons[process] = Python(note["python"], note["tag"], tuple(note["path"]))
            else:
                endings[process] = note["is_whole"]
                self._opened.update(map(Path, note["opened"]))
                for file, lines in note["entered"]:
                    self._entered[Path(file)].update(lines)
                if python := pythons.get(process):
                    pythons[process] = Python(python.executable, python.tag, tuple(note["path"]))
        self.pythons = list(dict.fromkeys(pythons.values()))
        self.is_known = next(iter(pythons), None) in endings and all(endings.values())
        self.is_complete = self.is_known and pythons.keys() <= endings.keys()

    @classmethod
    def of(cls, recording: Recording) -> "Reach":
        return cls(recording.notes.get("reach", ()))

    def may_have_used(self, file: Path) -> bool:
        is_used = file in self._entered or file in self._opened or file in self._lines
        return is_used or not self.is_known

    def may_have_entered(
        self, file: Path, function: ast.FunctionDef | ast.AsyncFunctionDef
    ) -> bool:
        body = range(
            max(function.body[0].lineno, function.lineno + 1), (function.end_lineno or 0) + 1
        )
        is_entered = first_line_of(function) in self._entered.get(file, ())
        return is_entered or not self.lines_in(file).isdisjoint(body) or not self.is_known

    def lines_in(self, file: Path) -> set[int]:
        """Only for a file that was asked for."""
        return self._lines.get(file, set())
