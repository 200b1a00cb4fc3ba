"""Effects through other processes, whose own doings cannot be seen from here."""

import os
import shlex
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import wraps
from multiprocessing.pool import Pool, ThreadPool
from multiprocessing.process import BaseProcess
from typing import Any

from harness_lab.core.values.describe import shorten
from harness_lab.runtime.effects.guard import Guard, current_guard, is_done_by

# These ask a program about the machine, as model SDKs do for their headers.
_INQUIRERS = ("platform", "distro", "uuid", "ctypes.util", "importlib", "_frozen_importlib")
_POOL_METHODS = ("apply_async", "_map_async", "imap", "imap_unordered")


def _starting(guard: Guard, command: Any) -> None:
    if guard.calls.in_model_step or is_done_by(_INQUIRERS):
        return
    words = [command] if isinstance(command, str | bytes | os.PathLike) else command
    what = f"start the process {shorten(shlex.join(map(os.fsdecode, words)))}"
    guard.effect(what)
    # A process that is given one of our proxies has its calls counted there.
    if guard.calls.is_capped and not guard.in_fixture and not guard.has_own_server:
        guard.refuse(
            f"tried to {what}, whose calls to a model --max-live-calls could not count",
            "Send them through hl.model_proxy, start the process in a step of the layer model, "
            "or leave the cap out",
        )


def _signalling(guard: Guard, process: int, number: int) -> None:
    if number and process != os.getpid() and not guard.calls.in_model_step:
        guard.effect(f"send a signal to the process {process}")


EVENTS: dict[str, Callable[..., None]] = {
    "subprocess.Popen": lambda guard, _file, words, *_: _starting(guard, words),
    "os.system": _starting,
    "os.spawn": lambda guard, _mode, _file, words, _env: _starting(guard, words),
    **dict.fromkeys(
        ("os.exec", "os.posix_spawn"), lambda guard, _file, words, _env: _starting(guard, words)
    ),
    **dict.fromkeys(("os.fork", "os.forkpty"), lambda guard: _starting(guard, "fork")),
    **dict.fromkeys(("os.kill", "os.killpg"), _signalling),
}


def watch_pools() -> None:
    """No audit event tells of a spawned process, or of work for one that is there already."""
    _guard(BaseProcess, "start")
    _guard(ProcessPoolExecutor, "submit")
    for method in _POOL_METHODS:
        _guard(Pool, method)


def _guard(owner: type, method: str) -> None:
    plain = getattr(owner, method)

    @wraps(plain)
    def guarded(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (guard := current_guard()) is not None and not isinstance(self, ThreadPool):
            _starting(guard, type(self).__name__)
        return plain(self, *args, **kwargs)

    setattr(owner, method, guarded)
