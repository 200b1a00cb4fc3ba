"""What a command needs so that each of its Python processes records itself."""

import json
import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from harness_lab import recorder
from harness_lab.chat.recording.events import End, Process, Program, Raising, Recording
from harness_lab.chat.recording.writing import fields_set
from harness_lab.core.errors import UsageError
from harness_lab.core.files.validation import validated
from harness_lab.core.records.recorded import RunFacts
from harness_lab.recorder.events import TEST_VARIABLE
from harness_lab.recorder.recording import SETTINGS_VARIABLE
from harness_lab.recorder.secrets.redacting import without_secrets
from harness_lab.recorder.tape import HEAD, cleaned


class RecordedCommand:
    """One run of a command. Its processes append to `path`, and leave notes in `folder`.

    With `through_proxy`, the proxy alone records, so that no call is recorded twice.
    """

    def __init__(
        self,
        command: Sequence[str],
        path: str,
        folder: Path,
        steps: Mapping[str, str],
        *,
        through_proxy: bool = False,
    ) -> None:
        if shutil.which(command[0]) is None:
            raise UsageError(f"cannot run {command[0]!r}: no such program")
        self.path, self.folder, self._notes = path, folder, folder / "notes"
        self._notes.mkdir()
        # Lines for the top of the recording.
        self.notes: list[dict[str, Any]] = []
        self._troubles: set[str] = set()
        self.program = Program(
            program=secrets.token_hex(4),
            command=list(command),
            started=round(time.time(), 6),
            commit=_commit_here(),
            steps=dict(steps),
            through_proxy=through_proxy,
        )

    @property
    def opening(self) -> dict[str, Any]:
        return {**HEAD, "event": "program", **fields_set(self.program), "steps": self.program.steps}

    def environment(self, sample: float = 1.0, **more: Any) -> dict[str, str]:
        startup = Path(recorder.__file__).with_name("startup")
        folders = filter(None, [str(startup), os.environ.get("PYTHONPATH")])
        path = None if self.program.through_proxy else self.path
        settings = {"path": path, "notes": str(self._notes), "program": self.opening}
        ours = {
            "PYTHONPATH": os.pathsep.join(folders),
            SETTINGS_VARIABLE: json.dumps({**settings, "sample": sample, **more}),
        }
        # A test that starts this command is not one of the command's tests.
        return {name: value for name, value in os.environ.items() if name != TEST_VARIABLE} | ours

    def noted(self, kind: str) -> list[str]:
        """`python` if any process began to record, each step that was `found`, each `trouble`."""
        notes = (file.name.replace("\u2215", "/").partition(" ") for file in self._notes.iterdir())
        return sorted(text for own, _, text in notes if own == kind)

    def note_trouble(self, text: str) -> None:
        self._troubles.add(without_secrets(text))

    @property
    def troubles(self) -> list[str]:
        """Why some of what it did is missing."""
        return [*self.noted("trouble"), *sorted(self._troubles)]

    def completed(self, found: list[Recording], status: int, output: list[str]) -> Recording:
        """Its own recording among those in the file, with how it ended."""
        own = (
            each for each in found if each.program and each.program.program == self.program.program
        )
        recording = next(own, None) or Recording(self.program)
        if not recording.processes:
            _, _, offset, folder, temp, host = RunFacts.since(self.program.started)
            facts: Any = {"utc_offset": offset, "folder": folder, "temp": temp, "host": host}
            recording.processes["1"] = Process(process="1", program=self.program.program, **facts)
        if status and (crash := self._crash_of_node(recording)):
            recording.events.append(crash)
        recording.output = output
        recording.end = End(
            exit=status,
            ended=round(time.time(), 6),
            packages=_versions(recording.notes.pop("imports", [])),
            troubles=self.troubles,
        )
        return recording

    def _crash_of_node(self, recording: Recording) -> Raising | None:
        """A tool's script may crash too, but then the program goes on calling."""
        try:
            noted = cleaned(json.loads((self.folder / "crash").read_bytes()))
        except (OSError, ValueError):
            return None
        place = {"event": "crash", "id": "crash", "process": next(iter(recording.processes))}
        crash = validated(Raising, {**noted, **place, "ended": noted["began"]})
        went_on = any(each.began > crash.began and not each.cancelled for each in recording.events)
        return None if went_on else crash


def _commit_here() -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, check=True)
        return done.stdout.decode().strip()
    return None


def _versions(imports: list[dict[str, Any]]) -> dict[str, str]:
    """Of the packages that were imported, read from the program's own environment."""
    modules = {name for note in imports for name in note["modules"]}
    folders = list(dict.fromkeys(folder for note in imports for folder in note["path"]))
    found: dict[str, str] = {}
    for package in distributions(path=folders):
        # Its folder's name says what a slow reading of its metadata would.
        name, _, version = Path(str(getattr(package, "_path", ""))).stem.partition("-")
        files = (package.read_text("RECORD") or "").splitlines()
        tops = {line.split("/", 1)[0].partition(".")[0] for line in files}
        if version and not modules.isdisjoint(tops):
            found.setdefault(name.lower().replace("_", "-"), version)
    return dict(sorted(found.items()))
