"""Stops waiting for a step that outlives its `timeout`."""

import contextvars
import signal
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any


class Overdue(BaseException):
    """Not an `Exception`, so that the step's own handlers do not swallow it."""

    def __init__(self, owner: object) -> None:
        self.owner = owner


def call_with_deadline(owner: object, seconds: float, work: Callable[[], Any]) -> Any:
    """Raises `Overdue(owner)`. An alarm keeps the step on its thread, which SQLite needs."""
    start = time.monotonic()
    on_main = threading.current_thread() is threading.main_thread()
    interrupt = _under_alarm if on_main and hasattr(signal, "setitimer") else _on_another_thread
    output = interrupt(owner, seconds, work)
    if time.monotonic() - start > seconds:
        raise Overdue(owner)
    return output


async def await_with_deadline(owner: object, seconds: float, work: Awaitable[Any]) -> Any:
    import asyncio

    start = time.monotonic()
    try:
        async with asyncio.timeout(seconds) as deadline:
            output = await work
    except TimeoutError:
        if deadline.expired():
            raise Overdue(owner) from None
        raise
    # A step that blocks the event loop is never cancelled, but it is late all the same.
    if time.monotonic() - start > seconds:
        raise Overdue(owner)
    return output


def _under_alarm(owner: object, seconds: float, work: Callable[[], Any]) -> Any:
    outer_left, outer_interval = signal.getitimer(signal.ITIMER_REAL)
    if 0 < outer_left <= seconds:
        return work()

    def expire(*_: object) -> None:
        raise Overdue(owner)

    start = time.monotonic()
    outer_handler = signal.signal(signal.SIGALRM, expire)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        return work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, outer_handler)
        if outer_left:
            left = max(outer_left - (time.monotonic() - start), 1e-6)
            signal.setitimer(signal.ITIMER_REAL, left, outer_interval)


def _on_another_thread(owner: object, seconds: float, work: Callable[[], Any]) -> Any:
    future: Future[Any] = Future()
    context = contextvars.copy_context()

    def attempt() -> None:
        try:
            future.set_result(context.run(work))
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    if not future.done():
        raise Overdue(owner)
    return future.result()
