"""Makes threads and thread pools carry the run that started their work.

Threads do not inherit context variables. Only the run is carried; no other context is.
"""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, wraps
from multiprocessing.pool import ThreadPool
from typing import Any

from harness_lab.runtime.recorder import recorder_of
from harness_lab.runtime.scope import Scope, call_within, current_scope

# In a thread that a run started: the scope of its current work.
_worker = threading.local()

_SENDERS = "_harness_lab_senders"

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
    _follow_queues()
    _follow_work(ThreadPoolExecutor, "submit")
    for method in _POOL_METHODS:
        _follow_work(ThreadPool, method)


def _follow_start() -> None:
    original = threading.Thread.start

    @wraps(original)
    def start(thread: threading.Thread) -> None:
        if (scope := current_scope.get()) is not None:
            thread.run = partial(_work_for, scope, thread.run)  # type: ignore[method-assign]
        original(thread)

    threading.Thread.start = start  # type: ignore[method-assign, assignment]


def _work_for(scope: Scope, run: Any) -> None:
    _worker.scope = scope
    call_within(scope, run)


def _follow_queues() -> None:
    """A worker that one run happens to start serves others: it joins the sender of each item."""
    original_put, original_get = queue.Queue.put, queue.Queue.get

    @wraps(original_put)
    def put(jobs: Any, item: Any, *args: Any, **kwargs: Any) -> None:
        if (scope := current_scope.get()) is None:
            return original_put(jobs, item, *args, **kwargs)
        senders = vars(jobs).setdefault(_SENDERS, {})
        with jobs.mutex:
            senders.setdefault(id(item), []).append(scope)
        try:
            original_put(jobs, item, *args, **kwargs)
        except BaseException:
            _take_sender(jobs, item, -1)
            raise

    @wraps(original_get)
    def get(jobs: Any, *args: Any, **kwargs: Any) -> Any:
        item = original_get(jobs, *args, **kwargs)
        sender, own = _take_sender(jobs, item, 0), current_scope.get()
        # Inside a step or a run of its own, a thread is waiting for results and not for work.
        if own is getattr(_worker, "scope", _worker) and recorder_of(sender) is not recorder_of(
            own
        ):
            _worker.scope = sender
            current_scope.set(sender)
        return item

    queue.Queue.put, queue.Queue.get = put, get  # type: ignore[method-assign, assignment]


def _take_sender(jobs: Any, item: Any, position: int) -> Scope | None:
    """An item from outside any run stays with the run that takes it, while that goes on."""
    if senders := vars(jobs).get(_SENDERS):
        with jobs.mutex:
            if waiting := senders.get(id(item)):
                sender: Scope = waiting.pop(position)
                if not waiting:
                    del senders[id(item)]
                return sender
    recorder = recorder_of(own := current_scope.get())
    return own if recorder is not None and recorder.open else None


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
