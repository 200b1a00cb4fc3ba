"""The guard of a whole command, where there are no namespaces: the first effect ends it."""

import atexit
import os
import signal
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from . import GUARD_VARIABLE, addresses
from .connections import described
from .guard import Guard, whole_process
from .notes import Notes
from .places import Places, is_within
from .programs import why_unguarded
from .stack import callers, is_users
from .watching import listen_for_effects, look_back, watch_from_now_on


class CommandGuard(Guard):
    """What it owns is shared between the command's processes, through their notes."""

    def __init__(self, notes: Notes) -> None:
        settings = notes.all("settings")[0]
        self._notes, self._shared = notes, settings["shared"]
        self._places = Places(**settings["places"])
        # The first entry holds the start-up code that loads this guard.
        self._lent_from = settings["python_path"].split(os.pathsep)[0]
        self._own = addresses.OwnAddresses(notes)

    def take_over_the_process(self) -> None:
        self._notes.add("guarded", [os.getpid(), os.getpgrp()])
        self._own.watch_binding()
        listen_for_effects()
        watch_from_now_on(self)
        whole_process.append(self)
        atexit.register(look_back, self)

    def effect(self, what: str) -> None:
        self._stop(f"{_culprit()} tried to {what}. It was stopped first.")

    def past_effect(self, what: str) -> None:
        self._stop(f"{_culprit()} {what}. That may have had an effect.")

    def _stop(self, sentence: str) -> NoReturn:
        try:
            self._notes.add("stopped", sentence)
            for stream in (sys.stdout, sys.stderr):
                with suppress(Exception):
                    stream.flush()
            os.killpg(self._notes.all("guarded")[0][1], signal.SIGKILL)
        finally:
            os._exit(2)

    def holds_path(self, path: str) -> bool:
        if is_within(path, self._shared) or self._places.is_cache(path) or super().holds_path(path):
            return True
        is_temporary = self._places.is_temporary(path)
        return is_temporary and any(is_within(path, made) for made in self._notes.all("made"))

    def may_change(self, path: str) -> bool:
        if self._places.is_temporary(path) and not os.path.lexists(path):
            if not is_within(path, self._shared) and not self._places.is_cache(path):
                self._notes.add("made", path)
            return True
        return self.holds_path(path)

    def may_make_folder(self, path: str) -> bool:
        """An empty folder is no effect. If it stays empty, it is removed afterwards."""
        if not self.may_change(path):
            self._notes.add("made", path)
        return True

    def making_temporary(self, path: str) -> None:
        if not self.holds_path(path):
            self._notes.add("made", path)
        super().making_temporary(path)

    def is_own_server(self, address: Any) -> bool:
        return address in self._own

    def binding(self, listener: socket.socket) -> None:
        """`OwnAddresses` notes it once it has succeeded."""

    def reaching(self, verb: str, peer: Any) -> None:
        what, key = f"{verb} {described(peer)}", addresses.local_key(peer)
        if verb == "connect to" and key is not None and not addresses.has_a_listener(key):
            # The command's own server may not be up yet. If it never is, this was the stop.
            self._notes.add("early", [f"{_culprit()} tried to {what}.", key])
        elif not self.is_own_server(peer):
            self.effect(what)

    def looking_up(self, host: str) -> None:
        self.effect(f"connect to {host}")

    def starting(
        self, what: str, words: Sequence[str] | None, env: Mapping[Any, Any] | None, cwd: Any
    ) -> None:
        if words is None:
            return
        given = os.environ if env is None else env
        variables = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
        python_path = variables.get("PYTHONPATH", "").split(os.pathsep)
        if GUARD_VARIABLE not in variables or self._lent_from not in ("", *python_path):
            self.effect(f"{what}, without the variables that load the guard")
        if why_unguarded(words, variables, os.path.abspath(os.fsdecode(cwd or os.curdir))):
            self.effect(what)

    def is_own_process(self, process: int) -> bool:
        """A negative number stands for a group, which bears the number of its first process."""
        if any(abs(process) in ids for ids in self._notes.all("guarded")):
            return True
        with suppress(ChildProcessError, AttributeError):
            os.waitid(os.P_PID, abs(process) or os.getpid(), os.WEXITED | os.WNOHANG | os.WNOWAIT)
            return True
        try:
            return os.getsid(abs(process)) == os.getsid(0)
        except ProcessLookupError:
            return process > 0


def _culprit() -> str:
    for frame in callers():
        if is_users(file := frame.f_code.co_filename):
            return f"the command ({os.path.basename(file)}, line {frame.f_lineno})"
    return "the command"
