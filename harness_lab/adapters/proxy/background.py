"""Runs a server beside the harness, for as long as a `with` block lasts."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager, nullcontext
from typing import TypeVar

from harness_lab.adapters.proxy.watch import ProxiedRun, Watching
from harness_lab.core.errors import UsageError
from harness_lab.runtime.scope import current_scope

T = TypeVar("T")


@contextmanager
def in_background(server: Callable[[], AbstractAsyncContextManager[T]]) -> Iterator[T]:
    """The server has its own thread and loop, so the harness may block or be async itself."""
    started: Future[T] = Future()
    stop: Future[None] = Future()

    async def serve() -> None:
        try:
            async with server() as address:
                started.set_result(address)
                await asyncio.wrap_future(stop)
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    try:
        yield started.result()
    finally:
        stop.set_result(None)
        thread.join()


@contextmanager
def beside_the_run(server: Callable[[Watching], AbstractAsyncContextManager[T]]) -> Iterator[T]:
    """What passes the server becomes steps of the current run."""
    watch = ProxiedRun(current_scope.get())
    try:
        with ExitStack() as stack:
            try:
                address = stack.enter_context(
                    in_background(lambda: server(lambda: nullcontext(watch)))
                )
            except UsageError as error:
                watch.cannot_judge(error)
                raise
            yield address
    finally:
        if watch.ending is not None:
            raise watch.ending
