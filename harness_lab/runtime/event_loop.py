"""The event loop of sync callers. It outlives a run, since a client's connections die with it."""

import asyncio
import atexit
import contextvars
import os
import threading
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from types import FrameType
from typing import Any, TypeVar

from harness_lab.runtime.recorder import Recorder

T = TypeVar("T")

# Only runs that overlap need more than the first.
_loops: list[tuple[threading.Lock, asyncio.Runner]] = []
# A forked child may neither use nor close its parent's loops: they share one selector.
_inherited: list[object] = []


def run_to_end(work: Coroutine[Any, Any, T], keep_tasks: bool) -> T:
    """Where this thread's own loop is running, as in a notebook, another thread does the work."""
    context = contextvars.copy_context()
    if not loop_is_running():
        return _on_a_free_loop(work, context, keep_tasks)
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_on_a_free_loop, work, context, keep_tasks).result()


def loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _on_a_free_loop(
    work: Coroutine[Any, Any, T], context: contextvars.Context, keep_tasks: bool
) -> T:
    lock, runner = _take_loop()
    try:
        loop = runner.get_loop()
        before = asyncio.all_tasks(loop)
        try:
            return runner.run(work, context=context)
        finally:
            # What a run left behind must not wake up in the next one.
            left = [
                task
                for task in asyncio.all_tasks(loop) - before
                if task.get_coro() is work or not (keep_tasks or _serves_later_runs(task))
            ]
            for task in left:
                task.cancel()
            if left:
                loop.run_until_complete(asyncio.gather(*left, return_exceptions=True))
    finally:
        lock.release()


def _take_loop() -> tuple[threading.Lock, asyncio.Runner]:
    while True:
        for lock, runner in _loops:
            if lock.acquire(blocking=False):
                return lock, runner
        _loops.append((threading.Lock(), asyncio.Runner(loop_factory=asyncio.new_event_loop)))


def _serves_later_runs(task: "asyncio.Task[Any]") -> bool:
    """A client's own reader or sender: outside any step, it waits on a queue or a connection."""
    codes = [frame.f_code for frame in _awaiting_frames(task.get_coro())]
    if Recorder.cross_async.__code__ in codes:
        return False
    reader = asyncio.StreamReader
    waits = (asyncio.Queue.get, reader.read, reader.readuntil, reader.readexactly)
    return any(wait.__code__ in codes for wait in waits)


def _awaiting_frames(coroutine: Any) -> Iterator[FrameType]:
    while (frame := getattr(coroutine, "cr_frame", None)) is not None:
        yield frame
        coroutine = coroutine.cr_await


@atexit.register
def _close_loops() -> None:
    for lock, runner in _loops:
        if lock.acquire(blocking=False):
            runner.close()
    _loops.clear()


def _leave_to_parent() -> None:
    _inherited.extend(_loops)
    _loops.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
