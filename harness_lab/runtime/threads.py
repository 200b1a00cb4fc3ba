"""Makes threads and thread pools carry the run that started their work.

Threads do not inherit context variables. Only the run is carried; no other context is.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, wraps
from multiprocessing.pool import ThreadPool
from typing import Any

from harness_lab.runtime.scope import call_within, current_scope

_POOL_METHODS = (
    "apply_async",
    "imap",
    "imap_unordered",
    "map",
    "map_async",
    "starmap",
    "starmap_async",
)


@cache
def follow_threads() -> None:
    """Installed once, by the first run. Outside a run the wrappers change nothing."""
    _follow_start()
    _follow_work(ThreadPoolExecutor, "submit")
    for method in _POOL_METHODS:
        _follow_work(ThreadPool, method)


def _follow_start() -> None:
    original = threading.Thread.start

    @wraps(original)
    def start(thread: threading.Thread) -> None:
        if (scope := current_scope.get()) is not None:
            thread.run = partial(call_within, scope, thread.run)  # type: ignore[method-assign]
        original(thread)

    threading.Thread.start = start  # type: ignore[method-assign, assignment]


def _follow_work(pool_class: type, method: str) -> None:
    original = getattr(pool_class, method)

    @wraps(original)
    def submit(pool: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope = current_scope.get()
        if scope is None or not args:
            return original(pool, *args, **kwargs)
        work = partial(call_within, scope, args[0])
        # A worker thread that starts here outlives the work, so it must not inherit the run.
        return call_within(None, original, pool, work, *args[1:], **kwargs)

    setattr(pool_class, method, submit)
