"""Runs a command so that each of its Python processes watches itself."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.core.files.watched_file import WatchedFile
from harness_lab.core.files.writing import is_added_to, is_descriptor, private

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")


@dataclass(slots=True)
class Watched:
    """What the command's processes saw. `status` is negative where a signal ended it."""

    status: int
    counts: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    troubles: dict[str, None] = field(default_factory=dict)


def run_watched(
    command: Sequence[str],
    output: str | None,
    checks: str | None,
    steps: Mapping[str, str],
    limits: Mapping[str, float],
) -> Watched:
    """The command has our standard input and outputs, and gets the signals that we are sent."""
    if shutil.which(command[0]) is None:
        raise UsageError(f"cannot run {command[0]!r}: no such program")
    with tempfile.TemporaryDirectory(prefix="harness-lab-") as folder, ExitStack() as stack:
        if output and not (is_added_to(output) or is_descriptor(output)):
            stack.enter_context(closing(WatchedFile(output)))
            os.close(private(output, os.O_CREAT))
        notes = Path(folder, "notes.jsonl")
        notes.touch(0o600)
        settings = {
            "path": output and os.path.abspath(output),
            "checks": checks and os.path.abspath(checks),
            "steps": steps,
            "limits": limits,
            "notes": str(notes),
            "package": str(Path(__file__).parents[2]),
        }
        try:
            process = subprocess.Popen(command, env=_environment(settings), close_fds=False)
        except OSError as error:
            raise UsageError(f"cannot run {command[0]!r}: {error.strerror}") from None
        with _passing_signals_to(process):
            watched = Watched(process.wait())
        for line in notes.read_text(encoding="utf-8").splitlines():
            with suppress(ValueError):
                note = json.loads(line)
                watched.counts.update(note.get("counts", {}))
                watched.faults.update(note.get("faults", {}))
                watched.troubles |= dict.fromkeys(note["troubles"])
    return watched


def _environment(settings: dict[str, Any]) -> dict[str, str]:
    folders = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH", "")]
    # A test that starts this command is not one of the command's tests.
    inherited = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    ours = {"PYTHONPATH": os.pathsep.join(filter(None, folders))}
    return {**inherited, **ours, "HARNESS_LAB_WATCH": json.dumps(settings)}


@contextmanager
def _passing_signals_to(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    def pass_on(number: int, _frame: Any) -> None:
        if signal.Signals(number).name not in ("SIGINT", "SIGQUIT") or not _has_the_keyboard():
            process.send_signal(number)

    before = {}
    # Only the main thread may set a handler.
    with suppress(ValueError):
        for number in filter(None, (getattr(signal, name, None) for name in _PASSED_ON)):
            before[number] = signal.signal(number, pass_on)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _has_the_keyboard() -> bool:
    """A terminal sends Ctrl-C to the command as well, which must not get it twice."""
    for descriptor in (0, 1, 2):
        with suppress(OSError, AttributeError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
