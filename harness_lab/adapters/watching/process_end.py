"""Does some work as the process ends, in whichever way Python lets us see that."""

import atexit
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NoReturn

before_the_end: list[Callable[[], None]] = []
_finishing: list[bool] = []


@cache
def follow_process_end() -> None:
    """A forked worker leaves by `os._exit`, and a pool or a container is stopped by SIGTERM."""
    plain_exit = os._exit

    def _exit(status: int) -> NoReturn:
        try:
            _finish()
        finally:
            plain_exit(status)

    atexit.register(_finish)
    os._exit = _exit
    # Only the main thread may set a handler.
    with suppress(ValueError):
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, _terminate)


def _terminate(number: int, _frame: Any) -> None:
    if _finishing:
        # The process is ending already, and must not be cut off as it writes.
        return
    # A handler of the program's may call the one that it replaced, and then go on.
    is_ours = signal.getsignal(number) is _terminate
    try:
        _finish()
    finally:
        if is_ours:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)


def _finish() -> None:
    _finishing.append(True)
    try:
        for work in before_the_end[::-1]:
            with suppress(Exception):
                work()
    finally:
        _finishing.pop()
