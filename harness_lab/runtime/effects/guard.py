"""The guard of a run: what the run owns, and what happens when it reaches for anything else."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Collection, Iterator
from contextvars import ContextVar
from itertools import takewhile
from types import FrameType
from typing import NoReturn, Protocol, Self
from weakref import WeakSet

from harness_lab.core.errors import UsageError
from harness_lab.recorder.secrets.redacting import without_secrets
from harness_lab.runtime.effects import ALLOW_VARIABLE
from harness_lab.runtime.recorder import LiveCall
from harness_lab.runtime.scope import current_scope
from harness_lab.runtime.source_lines import is_users

_WAY_ON = (
    "Point the tools at test doubles. If they are safe to call many times with damaged arguments, "
    f"pass --allow-effects, give the bench allow_effects=True, or set {ALLOW_VARIABLE}=1"
)
# A run may wait for ever on a thread that was stopped.
_PATIENCE_SECONDS = 2.0


def allowed_by_environment() -> bool:
    return os.environ.get(ALLOW_VARIABLE, "").strip().lower() in ("1", "true", "yes", "on")


class RunRefused(UsageError):
    """A run tried something that it may not do, so the command ends."""


class Halt(BaseException):
    """Raised in place of the effect. Not an `Exception`, so that the harness does not retry."""


class ModelCalls(Protocol):
    """What a guard needs to know of the run's calls to models."""

    @property
    def is_capped(self) -> bool: ...

    @property
    def in_model_step(self) -> bool: ...

    def note_request(self) -> None:
        """Counts a request to a model, and raises if the cap forbids it."""


class Belongings:
    """The temporary files, folders and servers that runs in this process have made."""

    def __init__(self) -> None:
        self.paths: set[str] = set()
        self.servers: WeakSet[socket.socket] = WeakSet()

    def holds_path(self, path: str) -> bool:
        while path not in self.paths:
            path, name = os.path.split(path)
            if not name:
                return False
        return True

    def forget_what_is_gone(self) -> None:
        self.paths -= {path for path in tuple(self.paths) if not os.path.lexists(path)}


belongings = Belongings()


class Guard:
    """Watches one run with its set-up and tear-down, in every thread that works for it.

    Leaving its `with` block raises `RunRefused` if it stopped the run. While `stops` is false it
    only takes note: in a set-up or tear-down, and where effects are allowed.
    """

    def __init__(self, calls: ModelCalls, *, allows_effects: bool) -> None:
        self.calls = calls
        self.allows_effects = allows_effects
        self.in_fixture = False
        self.is_open = False
        self.refusal: RunRefused | None = None
        self.has_own_server = False
        # The first connection that was let through and was not known to be for a model.
        self.other_connection: str | None = None

    @property
    def stops(self) -> bool:
        return not (self.allows_effects or self.in_fixture)

    def __enter__(self) -> Self:
        self.is_open, self.thread = True, threading.current_thread()
        self._outer_frame: FrameType | None = sys._getframe(1)
        self._token = carried_guard.set(self)
        _open_guards.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        with _closing:
            self.is_open, self._outer_frame = False, None
        _open_guards.remove(self)
        carried_guard.reset(self._token)
        if belongings.paths:
            belongings.forget_what_is_gone()
        if self.refusal is not None:
            raise self.refusal from None

    def effect(self, what: str) -> None:
        """Called before an effect. It returns only if the run may go on."""
        if self.stops:
            self.refuse(f"tried to {what}", f"It was stopped first. {_WAY_ON}")

    def past_effect(self, what: str) -> None:
        """For an effect that could not be seen coming."""
        if self.stops:
            self.refuse(what, f"That may have had an effect, so no more runs are made. {_WAY_ON}")

    def refuse(self, what: str, advice: str) -> NoReturn:
        if self.refusal is None:
            self.refusal = RunRefused(
                without_secrets(f"{_culprit(self._outer_frame)} {what}. {advice}")
            )
            if self.thread is threading.main_thread() and hasattr(signal, "pthread_kill"):
                timer = threading.Timer(_PATIENCE_SECONDS, self._interrupt)
                timer.daemon = True
                timer.start()
        raise Halt(str(self.refusal))

    def _interrupt(self) -> None:
        with _closing:
            if self.is_open and self.thread.ident is not None:
                signal.pthread_kill(self.thread.ident, signal.SIGINT)


def _culprit(outer_frame: FrameType | None) -> str:
    scope = current_scope.get()
    who = f"step {scope.step!r}" if isinstance(scope, LiveCall) else "the harness"
    # The frames above the run are those of whoever started the sweep.
    for frame in takewhile(lambda each: each is not outer_frame, callers()):
        if is_users(file := frame.f_code.co_filename):
            return f"{who} ({os.path.basename(file)}, line {frame.f_lineno})"
    return who


carried_guard: ContextVar[Guard | None] = ContextVar("harness_lab_guard", default=None)
_open_guards: list[Guard] = []
_closing = threading.Lock()


def current_guard() -> Guard | None:
    """A thread that an earlier run left behind stays guarded, and serves the present run."""
    guard = carried_guard.get()
    return guard if guard is None or guard.is_open else next(reversed(_open_guards), guard)


def callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_done_by(packages: Collection[str], *, through_users_code: bool = False) -> bool:
    """Whether one of these modules or packages is on the stack, below the user's last line."""
    for frame in callers():
        module = frame.f_globals.get("__name__") or ""
        if any(module == name or module.startswith(f"{name}.") for name in packages):
            return True
        if not through_users_code and is_users(frame.f_code.co_filename):
            return False
    return False
