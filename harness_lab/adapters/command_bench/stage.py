"""One contained start of the command. It plays to its end, or is parked and plays in forks."""

import json
import os
import select
import socket
import subprocess
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from harness_lab.adapters.command_bench.cases import calls_in
from harness_lab.adapters.command_bench.director import Director
from harness_lab.adapters.command_bench.rollback import Rollback, Versions
from harness_lab.adapters.containment import Box, contained
from harness_lab.adapters.containment.changes import Changes
from harness_lab.adapters.proxy.command.proxied import ProxiedReplay
from harness_lab.adapters.replay.running import NOT_REACHED, Replay, piped_input
from harness_lab.adapters.watching.command import RecordedCommand
from harness_lab.adapters.watching.output import LARGEST_OUTPUT
from harness_lab.chat.recording.events import Recording
from harness_lab.chat.recording.reading import Reader
from harness_lab.core.errors import UsageError

_LOOK_AGAIN_SECONDS = 0.01
_LAST_ERRORS = 300


class Played(NamedTuple):
    """What one run did. A fork's `recording` begins where its process was parked.

    `status` is None for a run that we ended, and `is_late` says that we did so for its time.
    """

    director: Director
    recording: Recording
    printed: list[str]
    effects: dict[str, Any]
    status: int | None
    is_late: bool
    is_a_fork: bool
    seconds: float
    last_errors: str


class Stage:
    """`plan` is for `recorder/trials.py`."""

    def __init__(self, replay: Replay, plan: dict[str, Any]) -> None:
        self._replay, self._plan, self._stack = replay, plan, ExitStack()
        name = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="harness-lab-"))
        self._folder = Path(name).resolve()
        self._tape, self._output, self._errors = (
            self._folder / name for name in ("recording", "output", "errors")
        )
        self._tape.touch(0o600)
        self._box: Box | None = None
        self._changes: Changes | None = None
        self._link: socket.socket | None = None
        self._sizes = {self._tape: 0, self._output: 0, self._errors: 0}

    def close(self) -> None:
        self._stack.close()

    def play(self, director: Director, seconds: float) -> Played:
        began = time.monotonic()
        with director.serving_at(self._folder, self._effects):
            self._start(director.orders)
            status = self._wait(seconds, lambda: director.is_over)
            effects = self._effects()
        if not (self._replay.is_proxied or self._run.noted("python")):
            raise UsageError(NOT_REACHED)
        return self._played(director, effects, status, time.monotonic() - began)

    def park(self, director: Director, seconds: float) -> bool:
        """False where the command ended first, or could not be parked."""
        listener = self._stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(self._folder / "parked"))
        listener.listen()

        def has_parked() -> bool:
            return bool(select.select([listener], [], [], 0)[0])

        with director.serving_at(self._folder, dict):
            box = self._start(director.orders)
            self._wait(seconds, lambda: director.is_over or has_parked())
        # One that has made more calls than were meant may have left the first fault behind.
        if not has_parked() or len(calls_in(self._recording())) > max(self._plan["park"], 0):
            return False
        self._link = self._stack.enter_context(listener.accept()[0])
        self._link.settimeout(None)
        self.parked_under = director
        self._sizes = {file: file.stat().st_size for file in self._sizes}
        self._changes = box.changes(with_caches=True)
        self._rollback = Rollback(self._versions(), self._folder / "copies")
        # At exit the latest of these comes first, so the command ends before its folders go.
        weakref.finalize(self, self._stack.close)
        return True

    def fork(self, director: Director, seconds: float) -> Played | None:
        """None where the last trial left something that cannot be undone."""
        if self._link is None or (files := self._rollback.files(self._versions())) is None:
            return None
        began = time.monotonic()
        for file, size in self._sizes.items():
            if file.stat().st_size != size:
                os.truncate(file, size)
        self._write_plan({**director.orders, "park": None})
        with director.serving_at(self._folder, self._effects), suppress(BrokenPipeError):
            self._link.sendall(json.dumps(files).encode() + b"\n")
            has_ended = self._link in select.select([self._link, director.bell], [], [], seconds)[0]
            if not has_ended:
                self._link.sendall(b'"stop"\n')
            if said := self._link.recv(64):
                status = int(said) if has_ended else None
                return self._played(director, self._effects(), status, time.monotonic() - began)
        return None

    def _write_plan(self, orders: dict[str, Any]) -> None:
        # A file system may write a file through to the disk when it is emptied and written again.
        (plan := self._folder / "plan").unlink(missing_ok=True)
        plan.write_text(json.dumps({"park": None, **self._plan, **orders}))

    def _start(self, orders: dict[str, Any]) -> Box:
        replay, folder, enter = self._replay, self._folder, self._stack.enter_context
        self._write_plan(orders)
        self._run = run = RecordedCommand(
            replay.command, str(self._tape), folder, replay.steps, through_proxy=replay.is_proxied
        )
        address = folder / "replayer"
        proxy = ProxiedReplay(run, replay.recording, address) if replay.is_proxied else None
        ours = run.environment(replayer=str(address), trials=str(folder))
        # What a run printed before we ended it must not be lost.
        environment = {**replay.defaults(), **ours, "PYTHONUNBUFFERED": "1"}
        with _appending(self._output) as output, _appending(self._errors) as errors:
            self._box = box = enter(
                contained(
                    replay.command,
                    env=proxy.environment(environment) if proxy else environment,
                    shared=folder,
                    stdin=enter(piped_input()),
                    stdout=output,
                    stderr=errors,
                    allow_effects=replay.allow_effects,
                    listen=proxy.port if proxy else None,
                )
            )
        if proxy is not None:
            enter(proxy.answering(box))
        return box

    def _wait(self, seconds: float, is_done: Callable[[], bool]) -> int | None:
        box, due = self._box, time.monotonic() + seconds
        while box is not None and not is_done() and time.monotonic() < due:
            with suppress(subprocess.TimeoutExpired):
                status = box.wait(_LOOK_AGAIN_SECONDS)
                if box.stopped_at is not None:
                    raise UsageError(box.stopped_at)
                return status
        return None

    def _effects(self) -> dict[str, Any]:
        self._changes = changes = self._box.changes(with_caches=True) if self._box else None
        return changes.effects(self._box.logs) if self._box and changes else {}

    def _versions(self) -> Versions:
        """As the last run left them."""
        return self._changes.versions() if self._changes else {}

    def _played(
        self, director: Director, effects: dict[str, Any], status: int | None, seconds: float
    ) -> Played:
        with self._output.open("rb") as output:
            *printed, rest = output.read(LARGEST_OUTPUT).decode(errors="replace").split("\n")
        if rest and status is not None:
            printed.append(rest)
        with self._errors.open("rb") as errors:
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - _LAST_ERRORS))
            said = errors.read().decode(errors="replace").strip()
        is_late = status is None and not director.is_over
        ending = status, is_late, self._link is not None
        return Played(director, self._recording(), printed, effects, *ending, seconds, said)

    def _recording(self) -> Recording:
        reader, name = Reader(), str(self._tape)
        with self._tape.open("rb") as tape:
            tape.seek(self._sizes[self._tape])
            # A kill may have cut the last line.
            *lines, _ = tape.read().split(b"\n")
        for line in map(json.loads, lines):
            if reader.takes(line, name):
                reader.add(line, name)
        return next(reader.recordings(), None) or Recording(self._run.program)


@contextmanager
def _appending(file: Path) -> Iterator[int]:
    with file.open("ab") as opened:
        yield opened.fileno()
