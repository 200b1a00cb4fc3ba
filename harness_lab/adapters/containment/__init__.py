"""Runs a command so that nothing outside it changes, and tells what it tried to change."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal

from harness_lab.adapters.containment.changes import Changes
from harness_lab.adapters.containment.supervised import Supervised
from harness_lab.adapters.containment.view import View, with_consequences
from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import shorten
from harness_lab.recorder.effects import GUARD_VARIABLE
from harness_lab.recorder.effects.notes import Notes
from harness_lab.recorder.effects.places import Places
from harness_lab.recorder.effects.programs import WAY_ON, why_unguarded
from harness_lab.runtime.effects.guard import allowed_by_environment

Way = Literal["namespaces", "guard", "none"]
NO_NAMESPACES_VARIABLE = "HARNESS_LAB_NO_NAMESPACES"


class Box:
    """A command that is running, or has run, in containment."""

    def __init__(self, how: Way, command: Supervised, notes: Notes, places: Places) -> None:
        self.how = how
        self.listener: socket.socket | None = None
        # The guard's sentence, once `wait` has returned.
        self.stopped_at: str | None = None
        self._command, self._notes, self._places = command, notes, places
        self._view: View | None = None
        self._effects: dict[str, Any] | None = None
        self._replaced: Mapping[str, bytes | None] = {}

    def wait(self, timeout: float | None = None) -> int:
        """The command's status, negative for a signal. What it left running is ended with it."""
        status = self._command.wait(timeout)
        own_ports = self._notes.all("bound")
        in_vain = [sentence for sentence, port in self._notes.all("early") if port not in own_ports]
        if stops := self._notes.all("stopped") or in_vain:
            self.stopped_at = f"{shorten(stops[0], 500)} {WAY_ON}"
        elif self.how == "guard" and not self._notes.all("guarded"):
            self.stopped_at = f"the command never loaded the guard, so it ran uncontained. {WAY_ON}"
        return status

    def effects(self) -> dict[str, Any]:
        """What it tried to change, after `wait`. Only namespaces can tell."""
        if self._effects is None:
            if self._command.status is None:
                raise RuntimeError("the command has not been waited for")
            self._effects = self._read_effects()
        return self._effects

    def changes(self, *, with_caches: bool = False) -> Changes | None:
        """To its files, up to now. Only namespaces can tell."""
        if self._view is None:
            return None
        upper, front = (f"/proc/self/fd/{each}" for each in self._command.descriptors)
        return Changes(upper, front, self._view, self._replaced, self._places, with_caches)

    @property
    def logs(self) -> set[str]:
        """The files that its loggers write."""
        return set(self._notes.all("log"))

    def _read_effects(self) -> dict[str, Any]:
        if (changes := self.changes()) is None:
            return {}
        own_ports = self._notes.all("bound")
        connections = {
            f"connection {address}": {"tried": True}
            for address, local_port in sorted(self._notes.all("tried"), key=str)
            if local_port not in own_ports
        }
        return changes.effects(self.logs) | connections


def way_of_containing(allow_effects: bool = False) -> Way:
    if os.environ.get(NO_NAMESPACES_VARIABLE, "") in ("", "0") and _namespaces_work():
        return "namespaces"
    return "none" if allow_effects or allowed_by_environment() else "guard"


@cache
def _namespaces_work() -> bool:
    """Some systems give a user namespace and forbid its mounts, so all of it is tried."""
    if sys.platform != "linux":
        return False
    with tempfile.TemporaryDirectory() as folder, suppress(OSError, UsageError):
        (shared := Path(folder, "shared")).mkdir()
        (victim := Path(folder, "victim", "inner")).mkdir(parents=True)
        program = "import os; os.rmdir('victim/inner'); os.rmdir('victim'); os.mkdir('victim')"
        command = [sys.executable, "-I", "-S", "-c", program]
        streams = (subprocess.DEVNULL,) * 3
        with _running("namespaces", command, os.environ, shared, streams, folder, {}, None) as box:
            return box.wait() == 0 and victim.exists()
    return False


@contextmanager
def contained(
    command: Sequence[str],
    *,
    env: Mapping[str, str],
    shared: Path,
    stdout: int | None,
    stderr: int | None,
    stdin: int | None = None,
    cwd: Path | None = None,
    allow_effects: bool = False,
    replaced: Mapping[Path, bytes | None] = {},
    listen: int | None = None,
) -> Iterator[Box]:
    """Starts the command. Leaving the block ends all its processes.

    `shared` is a real folder that stays writable. `replaced` shows files with other content, or
    as absent, to the command alone. `listen` is a port of the command's own loopback, on which
    `Box.listener` accepts.
    """
    how = way_of_containing(allow_effects)
    folder = os.path.realpath(cwd or os.getcwd())
    if replaced and how != "namespaces":
        raise UsageError(
            "showing a command other versions of its files needs Linux's user namespaces. On "
            "Ubuntu, allow them: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        )
    if how == "guard" and (reason := why_unguarded(command, env, folder)):
        raise UsageError(f"the command cannot be contained here: {reason}. {WAY_ON}")
    streams = (stdin, stdout, stderr)
    with _running(how, command, env, shared, streams, folder, replaced, listen) as box:
        yield box


@contextmanager
def _running(
    how: Way,
    command: Sequence[str],
    env: Mapping[str, str],
    shared: Path,
    streams: tuple[int | None, int | None, int | None],
    cwd: str,
    replaced: Mapping[Path, bytes | None],
    listen: int | None,
) -> Iterator[Box]:
    with ExitStack() as stack:
        shared = shared.resolve()
        own_folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="box-", dir=shared))
        places, notes = Places.of(cwd, env), Notes(own_folder)
        settings = {"stops": how == "guard", "shared": str(shared), "places": vars(places)}
        notes.add("settings", settings | {"python_path": env.get("PYTHONPATH", "")})
        stack.callback(_remove_temporary_files, notes)
        env = {name: value for name, value in env.items() if name != GUARD_VARIABLE}
        if how != "none":
            env[GUARD_VARIABLE] = own_folder
        supervised = stack.enter_context(closing(Supervised(*streams)))
        box = Box(how, supervised, notes, places)
        job = {"command": list(command), "env": env, "cwd": cwd, "listen": listen, "view": None}
        try:
            if how == "namespaces":
                box._replaced = with_consequences(replaced, cwd, env)
                box._view = View([*_paths_in_use(places, command, env), str(shared)], box._replaced)
                os.mkdir(store := os.path.join(own_folder, "store"))
                supervised.prepare(job | {"view": box._view.plan(store, str(shared))})
                if listen is not None:
                    box.listener = socket.socket(fileno=supervised.descriptors.pop())
            elif listen is not None:
                box.listener = socket.create_server(("127.0.0.1", listen), backlog=512)
            if box.listener is not None:
                notes.add("bound", stack.enter_context(box.listener).getsockname()[1])
            if how != "namespaces":
                supervised.prepare(job)
            supervised.await_start()
        except OSError as error:
            raise UsageError(f"cannot run {command[0]}: {error}") from error
        yield box
        if supervised.status is not None:
            # They can be asked for later, when the view is gone.
            box.effects()


def _paths_in_use(places: Places, command: Sequence[str], env: Mapping[str, str]) -> list[str]:
    named = [word for word in (*command, *env.values()) if word.startswith("/")]
    folders = [places.cwd, places.home, places.cache, *places.temporary]
    return [*folders, *(os.path.realpath(word) for word in named if os.path.exists(word))]


def _remove_temporary_files(notes: Notes) -> None:
    """The guard lets a command make these, and the next run would find them in its way."""
    for path in sorted(set(notes.all("made")), reverse=True):
        with suppress(OSError):
            (os.rmdir if os.path.isdir(path) and not os.path.islink(path) else os.remove)(path)
