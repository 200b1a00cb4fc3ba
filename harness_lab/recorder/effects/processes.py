"""Effects through other processes, whose own doings cannot be seen from here."""

import os
import shlex
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from ..imports import when_imported
from .guard import Guard, current_guard
from .stack import is_done_by

# These ask a program about the machine, as model SDKs do for their headers.
_INQUIRERS = ("platform", "distro", "uuid", "ctypes.util", "importlib", "_frozen_importlib")
_POOLS = (
    ("multiprocessing.process", "BaseProcess", ("start",)),
    ("concurrent.futures.process", "ProcessPoolExecutor", ("submit",)),
    ("multiprocessing.pool", "Pool", ("apply_async", "_map_async", "imap", "imap_unordered")),
)


def _starting(guard: Guard, file: Any, command: Any, env: Any = None, cwd: Any = None) -> None:
    """With no `file`, the process is a copy of this Python, and `command` only its name."""
    if guard.in_model_step or is_done_by(_INQUIRERS):
        return
    given = [command] if isinstance(command, str | bytes | os.PathLike) else command
    words = [os.fsdecode(word) for word in given]
    program = None if file is None else [os.fsdecode(file), *words[1:]]
    guard.starting(f"start the process {shlex.join(words)}", program, env, cwd)


def _signalling(guard: Guard, process: int, number: int) -> None:
    if number and not guard.in_model_step and not guard.is_own_process(process):
        guard.effect(f"send a signal to the process {abs(process)}")


EVENTS: dict[str, Callable[..., None]] = {
    "subprocess.Popen": lambda guard, file, words, cwd, env: _starting(
        guard, file or "/bin/sh", words, env, cwd
    ),
    "os.system": lambda guard, command: _starting(guard, "/bin/sh", command),
    "os.spawn": lambda guard, _mode, file, words, env: _starting(guard, file, words, env),
    **dict.fromkeys(("os.exec", "os.posix_spawn"), _starting),
    **dict.fromkeys(("os.fork", "os.forkpty"), lambda guard: _starting(guard, None, "fork")),
    "os.kill": _signalling,
    "os.killpg": lambda guard, group, number: _signalling(guard, -group, number),
}


def watch_pools() -> None:
    """No audit event tells of a spawned process, or of work for one that is there already."""
    for module, owner, methods in _POOLS:
        for method in methods:
            when_imported(module, partial(_guard, owner=owner, method=method))


def _guard(module: Any, owner: str, method: str) -> None:
    plain = getattr(getattr(module, owner), method)
    in_threads = getattr(module, "ThreadPool", ())

    @wraps(plain)
    def guarded(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (guard := current_guard()) is not None and not isinstance(self, in_threads):
            _starting(guard, None, type(self).__name__)
        return plain(self, *args, **kwargs)

    setattr(getattr(module, owner), method, guarded)
