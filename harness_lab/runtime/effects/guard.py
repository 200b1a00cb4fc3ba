"""The guard of a bench's run: what it owns, and what happens when it reaches for more."""

import ipaddress
import os
import signal
import socket
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from itertools import takewhile
from types import FrameType
from typing import Any, NoReturn, Protocol, Self
from weakref import WeakSet

from harness_lab.core.errors import UsageError
from harness_lab.core.values.describe import shorten
from harness_lab.recorder.effects import ALLOW_VARIABLE
from harness_lab.recorder.effects.connections import described
from harness_lab.recorder.effects.guard import (
    Guard,
    Halt,
    carried_guard,
    open_guards,
    temporary_files,
)
from harness_lab.recorder.effects.stack import callers, is_users
from harness_lab.recorder.secrets.redacting import without_secrets
from harness_lab.runtime.recorder import LiveCall
from harness_lab.runtime.scope import current_scope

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


class ModelCalls(Protocol):
    """What a guard needs to know of the run's calls to models."""

    @property
    def is_capped(self) -> bool: ...

    @property
    def in_model_step(self) -> bool: ...

    def note_request(self) -> None:
        """Counts a request to a model, and raises if the cap forbids it."""


# Whether a client is sending a request to a model.
is_asking: ContextVar[bool] = ContextVar("harness_lab_asking_a_model", default=False)
# The servers that runs in this process have made.
_servers: WeakSet[socket.socket] = WeakSet()
_closing = threading.Lock()


class RunGuard(Guard):
    """Watches one run with its set-up and tear-down, in every thread that works for it.

    Leaving its `with` block raises `RunRefused` if it stopped the run. While `stops` is false it
    only takes note: in a set-up or tear-down, and where effects are allowed.
    """

    # An import writes caches.
    housekeepers = ("harness_lab.core.files", "importlib", "_frozen_importlib")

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

    @property
    def in_model_step(self) -> bool:
        return self.calls.in_model_step

    @property
    def is_for_the_model(self) -> bool:
        return is_asking.get() or self.in_model_step

    def __enter__(self) -> Self:
        self.is_open, self.thread = True, threading.current_thread()
        self._outer_frame: FrameType | None = sys._getframe(1)
        self._token = carried_guard.set(self)
        open_guards.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        with _closing:
            self.is_open, self._outer_frame = False, None
        open_guards.remove(self)
        carried_guard.reset(self._token)
        if temporary_files.paths:
            temporary_files.forget_what_is_gone()
        if self.refusal is not None:
            raise self.refusal from None

    def effect(self, what: str) -> None:
        if self.stops:
            self.refuse(f"tried to {what}", f"It was stopped first. {_WAY_ON}")

    def past_effect(self, what: str) -> None:
        if self.stops:
            self.refuse(what, f"That may have had an effect, so no more runs are made. {_WAY_ON}")

    def is_own_server(self, address: Any) -> bool:
        """Whether the run itself, or its set-up, listens there."""
        if not isinstance(address, tuple):
            return isinstance(address, str) and self.holds_path(address)
        host, port = address[:2]
        try:
            is_here = host == "localhost" or (ip := ipaddress.ip_address(host)).is_loopback
            is_here = is_here or ip.is_unspecified
        except ValueError:
            return False
        return is_here and any(_port_of(each) == port for each in tuple(_servers))

    def binding(self, listener: socket.socket) -> None:
        self.has_own_server = True
        with suppress(TypeError):
            _servers.add(listener)

    def reaching(self, verb: str, peer: Any) -> None:
        self.other_connection = self.other_connection or described(peer)
        self.effect(f"{verb} {described(peer)}")

    def looking_up(self, host: str) -> None:
        """An async client does it in a thread that knows of no model. The connection is judged."""

    def starting(
        self, what: str, words: Sequence[str] | None, env: Mapping[Any, Any] | None, cwd: Any
    ) -> None:
        self.effect(what := shorten(what))
        # A process that is given one of our proxies has its calls counted there.
        if self.calls.is_capped and not self.in_fixture and not self.has_own_server:
            self.refuse(
                f"tried to {what}, whose calls to a model --max-live-calls could not count",
                "Send them through hl.model_proxy, start the process in a step of the layer model, "
                "or leave the cap out",
            )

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
            if self.is_open and self.thread is not None and self.thread.ident is not None:
                signal.pthread_kill(self.thread.ident, signal.SIGINT)


def _culprit(outer_frame: FrameType | None) -> str:
    scope = current_scope.get()
    who = f"step {scope.step!r}" if isinstance(scope, LiveCall) else "the harness"
    # The frames above the run are those of whoever started the sweep.
    for frame in takewhile(lambda each: each is not outer_frame, callers()):
        if is_users(file := frame.f_code.co_filename):
            return f"{who} ({os.path.basename(file)}, line {frame.f_lineno})"
    return who


def _port_of(listener: socket.socket) -> int | None:
    with suppress(OSError):
        if isinstance(address := listener.getsockname(), tuple):
            return int(address[1])
    return None
