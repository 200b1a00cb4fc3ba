"""Runs batches of tasks on a Dask cluster.

Each batch runs in a worker process of our own, under the Dask worker. So a trial that hangs or
crashes ends as it does in a local pool, and Dask never retries it.
"""

import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, NamedTuple

from harness_lab.core.errors import UsageError, missing_extra
from harness_lab.core.values.describe import describe_error
from harness_lab.sweep.engine.cost import Allowance, CapReached
from harness_lab.sweep.engine.results import trial_sharer
from harness_lab.sweep.executors import pool, protocol
from harness_lab.sweep.executors.pool import Backlog
from harness_lab.sweep.job import Event, OnEvent, Stopped, Task, TrialScored, WorkersQuiet

try:
    import distributed
except ImportError:
    raise missing_extra("dask", "--scheduler") from None

# Long enough to pay for starting a process, short enough to lose little with a machine.
BATCH_SECONDS = 10.0
_POLL_SECONDS = 0.05
_CONNECT_SECONDS = 10
_WAIT_FOR_WORKERS_SECONDS = 60
_dask: Any = distributed


class _Tickets(NamedTuple):
    """A count of live calls that lives on the scheduler, and so outlives any worker."""

    queue: Any
    limit: int

    def draw(self) -> bool:
        self.queue.put(0)
        return bool(self.queue.qsize() <= self.limit)


class _Outcome(NamedTuple):
    events: list[Event]
    tasks: int
    seconds: float
    live_calls: int
    stopped_by: BaseException | None


def run_on_cluster(
    address: str,
    setup: protocol.WorkerSetup,
    backlog: Backlog,
    on_event: OnEvent,
    allowance: Allowance,
    may_split: bool,
) -> None:
    with _connected(address) as client:
        if may_split:
            backlog.share_out_the_last(_slots(client))
        tickets = None
        if allowance.left is not None:
            queue = _dask.Queue(f"harness-lab-{uuid.uuid4().hex}", client)
            tickets = _Tickets(queue, allowance.left)
        share, reported = trial_sharer(), 0
        try:
            for outcome in _outcomes(client, setup, backlog, tickets):
                reported += outcome.live_calls
                for e in outcome.events:
                    on_event(
                        TrialScored(share(e.trial), *e[1:]) if isinstance(e, TrialScored) else e
                    )
                on_event(WorkersQuiet())
                if outcome.stopped_by is not None:
                    raise outcome.stopped_by
        finally:
            counted = tickets is not None and client.status == "running"
            drawn = min(tickets.queue.qsize(), tickets.limit) if tickets and counted else 0
            allowance.spent += max(drawn, reported)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        client = _dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        reason = describe_error(error)
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {reason}") from None
    with client:
        try:
            yield client
        except (OSError, CancelledError, _dask.KilledWorker) as error:
            raise Stopped(f"the cluster failed: {describe_error(error)}") from error


def _slots(client: Any) -> int:
    deadline = time.monotonic() + _WAIT_FOR_WORKERS_SECONDS
    while not (slots := sum(client.nthreads().values())):
        if time.monotonic() > deadline:
            raise Stopped(f"the cluster has had no workers for {_WAIT_FOR_WORKERS_SECONDS} s")
        time.sleep(_POLL_SECONDS)
    return int(slots)


def _outcomes(
    client: Any, setup: protocol.WorkerSetup, backlog: Backlog, tickets: _Tickets | None
) -> Iterator[_Outcome]:
    running: set[Any] = set()
    while backlog or running:
        slots = _slots(client)
        while backlog and len(running) < slots:
            # In one opaque value, since Dask would look into lists and tuples for its own keys.
            batch = _Batch(setup, backlog.batch(slots), tickets)
            running.add(client.submit(batch.run, key=f"harness-lab-{uuid.uuid4().hex}"))
        time.sleep(_POLL_SECONDS)
        for future in [future for future in running if future.done()]:
            running.remove(future)
            outcome: _Outcome = future.result()
            backlog.note_pace(outcome.tasks, outcome.seconds)
            yield outcome


class _Batch:
    def __init__(
        self, setup: protocol.WorkerSetup, tasks: list[Task], tickets: _Tickets | None
    ) -> None:
        self._setup = setup
        self._tasks = tasks
        self._tickets = tickets

    def run(self) -> _Outcome:
        """On a Dask worker."""
        events: list[Event] = []
        counted, tickets, stopped_by = Allowance(), self._tickets, None
        worker = _dask.get_worker()
        state = worker.state.tasks[worker.get_current_task()]

        def permit() -> bool:
            return (tickets is None or tickets.draw()) and counted.permit()

        began = time.monotonic()
        backlog = Backlog(self._tasks, len(self._tasks), pool.BATCH_SECONDS)
        try:
            # Dask lets a cancelled task run on, which here could cost money.
            pool.Pool(self._setup, 1, backlog, events.append, permit).run(
                lambda: state.state != "cancelled"
            )
        except (CapReached, UsageError) as error:
            stopped_by = error
        else:
            if state.state == "cancelled" or backlog:
                raise _dask.Reschedule
        seconds = time.monotonic() - began
        return _Outcome(
            [e for e in events if not isinstance(e, WorkersQuiet)],
            len(self._tasks),
            seconds,
            counted.spent,
            stopped_by,
        )
