"""Where in the user's code, and in which thread or task, something happens."""

import itertools
import os
import sys
import threading
from types import CodeType, FrameType, TracebackType
from weakref import WeakKeyDictionary

from .effects.stack import is_ours, is_users


def line_that_called() -> str | None:
    """The innermost line of the user's on the stack, as `file:line`."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return None if frame is None else _place(frame.f_code.co_filename, frame.f_lineno)


def definition_of(code: CodeType | None) -> str | None:
    return None if code is None else _place(code.co_filename, code.co_firstlineno)


def frames_of(traceback: TracebackType | None) -> list[dict[str, object]]:
    """Outermost first, without ours."""
    frames: list[dict[str, object]] = []
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if not (is_ours(code.co_filename) or code.co_filename.startswith("<harness-lab")):
            at = _place(code.co_filename, traceback.tb_lineno)
            frames.append({"at": at, "in": code.co_name, "own": is_users(code.co_filename)})
        traceback = traceback.tb_next
    return frames[-40:]


_FOLDER = os.getcwd() + os.sep if os.path.isdir(".") else os.sep


def _place(file: str, line: int) -> str:
    """A path inside the working folder holds on another machine too."""
    return f"{file.removeprefix(_FOLDER)}:{line}"


class _OfThisThread(threading.local):
    """Python gives the id of a thread or task that has ended to the next, so each gets a number."""

    def __init__(self) -> None:
        self.number = next(_numbers)
        self.tasks: WeakKeyDictionary[object, int] = WeakKeyDictionary()


_numbers = itertools.count(1)
_here = _OfThisThread()


def task_here() -> str:
    """The thread, and after a colon the asyncio task if there is one."""
    asyncio = sys.modules.get("asyncio")
    loop = getattr(asyncio, "_get_running_loop", lambda: None)()
    if (task := asyncio.current_task(loop) if asyncio and loop else None) is None:
        return str(_here.number)
    if task not in _here.tasks:
        _here.tasks[task] = next(_numbers)
    return f"{_here.number}:{_here.tasks[task]}"
