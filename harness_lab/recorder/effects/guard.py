"""What the hooks ask of a guard. A bench's run has one kind, and a whole command another."""

import os
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any


class Halt(BaseException):
    """Raised in place of the effect. Not an `Exception`, so that the harness does not retry."""


class Guard(ABC):
    """Knows what its run owns, and what happens when the run reaches for anything else."""

    is_open = True
    thread: threading.Thread | None = None
    # Besides loggers, the modules whose files are no effects.
    housekeepers: tuple[str, ...] = ()

    @property
    def stops(self) -> bool:
        return True

    @property
    def in_model_step(self) -> bool:
        return False

    @property
    def is_for_the_model(self) -> bool:
        return False

    @abstractmethod
    def effect(self, what: str) -> None:
        """Called before an effect. It returns only if the run may go on."""

    @abstractmethod
    def past_effect(self, what: str) -> None:
        """For an effect that could not be seen coming."""

    def holds_path(self, path: str) -> bool:
        return temporary_files.holds(path)

    def may_change(self, path: str) -> bool:
        return self.holds_path(path)

    def may_make_folder(self, path: str) -> bool:
        return self.may_change(path)

    def making_temporary(self, path: str) -> None:
        temporary_files.paths.add(path)

    @abstractmethod
    def is_own_server(self, address: Any) -> bool: ...

    @abstractmethod
    def binding(self, listener: socket.socket) -> None: ...

    @abstractmethod
    def reaching(self, verb: str, peer: Any) -> None:
        """Called before a connection, or data, to a server that is not the run's own."""

    @abstractmethod
    def looking_up(self, host: str) -> None: ...

    @abstractmethod
    def starting(
        self, what: str, words: Sequence[str] | None, env: Mapping[Any, Any] | None, cwd: Any
    ) -> None:
        """Called before a process starts. With no `words`, it is a copy of this Python."""

    def is_own_process(self, process: int) -> bool:
        return process == os.getpid()


class TemporaryFiles:
    """The temporary files and folders that runs in this process have made."""

    def __init__(self) -> None:
        self.paths: set[str] = set()

    def holds(self, path: str) -> bool:
        while path not in self.paths:
            path, name = os.path.split(path)
            if not name:
                return False
        return True

    def forget_what_is_gone(self) -> None:
        self.paths -= {path for path in tuple(self.paths) if not os.path.lexists(path)}


temporary_files = TemporaryFiles()
carried_guard: ContextVar[Guard | None] = ContextVar("harness_lab_guard", default=None)
open_guards: list[Guard] = []
# A command's guard holds in every thread, and nothing in the command can lift it.
whole_process: list[Guard] = []


def current_guard() -> Guard | None:
    """A thread that an earlier run left behind stays guarded, and serves the present run."""
    if whole_process:
        return whole_process[0]
    guard = carried_guard.get()
    return guard if guard is None or guard.is_open else next(reversed(open_guards), guard)
