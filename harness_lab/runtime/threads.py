"""Makes threads and thread pools carry the run that started their work.

Threads do not inherit context variables. Only the run and its guard are carried.
"""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, wraps
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple

from harness_lab.recorder.effects.guard import Guard, carried_guard
from harness_lab.runtime.recorder import recorder_of
from harness_lab.runtime.scope import Scope, call_within, current_scope

# In a thread that a run started: the scope of its current work.
_worker = threading.local()

_SENDERS = "_harness_lab_senders"


class _Sender(NamedTuple):
    scope: Scope | None
    guard: Guard | None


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
        if (guard := carried_guard.get()) is not None:
            thread.run = partial(_guarded_by, guard, thread.run)  # type: ignore[method-assign]
        original(thread)

    threading.Thread.start = start  # type: ignore[method-assign, assignment]


def _work_for(scope: Scope, run: Any) -> None:
    _worker.scope = scope
    call_within(scope, run)


def _guarded_by(guard: Guard | None, work: Any, /, *args: Any, **kwargs: Any) -> Any:
    token = carried_guard.set(guard)
    try:
        return work(*args, **kwargs)
    finally:
        carried_guard.reset(token)


def _follow_queues() -> None:
    """A worker that one run happens to start serves others: it joins the sender of each item."""
    original_put, original_get = queue.Queue.put, queue.Queue.get

    @wraps(original_put)
    def put(jobs: Any, item: Any, *args: Any, **kwargs: Any) -> None:
        if (scope := current_scope.get()) is None:
            return original_put(jobs, item, *args, **kwargs)
        senders = vars(jobs).setdefault(_SENDERS, {})
        with jobs.mutex:
            senders.setdefault(id(item), []).append(_Sender(scope, carried_guard.get()))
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
        is_worker = own is getattr(_worker, "scope", _worker)
        if is_worker and recorder_of(sender.scope) is not recorder_of(own):
            _worker.scope = sender.scope
            current_scope.set(sender.scope)
        if is_worker or (own is None and _may_serve(jobs)):
            _work_under(sender.guard)
        return item

    queue.Queue.put, queue.Queue.get = put, get  # type: ignore[method-assign, assignment]


def _take_sender(jobs: Any, item: Any, position: int) -> _Sender:
    """An item from outside any run stays with the run that takes it, while that goes on."""
    if senders := vars(jobs).get(_SENDERS):
        with jobs.mutex:
            if waiting := senders.get(id(item)):
                sender: _Sender = waiting.pop(position)
                if not waiting:
                    del senders[id(item)]
                return sender
    recorder, guard = recorder_of(own := current_scope.get()), carried_guard.get()
    return _Sender(
        own if recorder is not None and recorder.open else None,
        guard if guard is not None and guard.is_open else None,
    )


def _may_serve(jobs: Any) -> bool:
    """Whether a thread that no run started is taking work. A stack is a pool of connections."""
    guard, thread = carried_guard.get(), threading.current_thread()
    is_its_own = thread is threading.main_thread() or (guard is not None and guard.thread is thread)
    return not is_its_own and not isinstance(jobs, queue.LifoQueue)


def _work_under(guard: Guard | None) -> None:
    carried_guard.set(guard)
    if guard is not None:
        from harness_lab.recorder.effects.databases import arm_connections

        arm_connections()


def _follow_work(pool_class: type, method: str) -> None:
    original = getattr(pool_class, method)

    @wraps(original)
    def submit(pool: Any, /, *args: Any, **kwargs: Any) -> Any:
        scope, guard = current_scope.get(), carried_guard.get()
        if (scope is None and guard is None) or not args:
            return original(pool, *args, **kwargs)
        work = partial(_guarded_by, guard, call_within, scope, args[0])
        # A worker thread that starts here outlives the work, so it must not inherit the run.
        return _guarded_by(None, call_within, None, original, pool, work, *args[1:], **kwargs)

    setattr(pool_class, method, submit)
