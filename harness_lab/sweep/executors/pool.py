"""Runs tasks in worker processes. A run that hangs or kills its worker costs only itself."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from multiprocessing.connection import wait
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.sweep.engine.cost import CapReached
from harness_lab.sweep.engine.results import CaseRecord, FalseAlarm, Trial, trial_sharer
from harness_lab.sweep.engine.score import Outcome
from harness_lab.sweep.executors import protocol
from harness_lab.sweep.executors.process import WorkerProcess
from harness_lab.sweep.job import (
    CaseClosed,
    CaseOpened,
    CaseSurveyed,
    Event,
    OnEvent,
    Task,
    TrialScored,
    WorkerRead,
    WorkersQuiet,
)

_LARGEST_BATCH = 2000
# With more tasks than this for each worker, idle workers at the end cost little.
_FEW_TASKS = 8


class Backlog:
    def __init__(self, tasks: Iterable[Task], count: int, batch_seconds: float) -> None:
        self._tasks = iter(tasks)
        self._first: deque[Task] = deque()
        self._count = count
        self._batch_seconds = batch_seconds
        self._size = 1

    def __len__(self) -> int:
        return self._count

    def share_out_the_last(self, workers: int) -> None:
        """Splits the cases that would leave workers idle. Each part repeats the clean runs."""
        odd = self._count % workers
        if odd and self._count < _FEW_TASKS * workers:
            tasks, parts = list(self._tasks), workers // odd
            split = [t._replace(part=p, parts=parts) for t in tasks[-odd:] for p in range(parts)]
            self._tasks = iter(tasks[:-odd] + split)
            self._count += len(split) - odd

    def batch(self, workers: int) -> list[Task]:
        """Batches shrink toward the end, so that workers finish together."""
        size = min(self._size, max(1, self._count // (2 * workers)))
        batch = [self._first.popleft() for _ in range(min(size, len(self._first)))]
        batch += islice(self._tasks, size - len(batch))
        self._count -= len(batch)
        return batch

    def give_back(self, tasks: list[Task]) -> None:
        self._first.extendleft(reversed(tasks))
        self._count += len(tasks)

    def note_pace(self, tasks: int, seconds: float) -> None:
        fitting = int(self._batch_seconds * tasks / max(seconds, 1e-6))
        self._size = max(1, min(fitting, _LARGEST_BATCH))


BATCH_SECONDS = 1.0
_POLL_SECONDS = 0.02
# Reading each message as it comes would take a core from the workers.
_PAUSE_SECONDS = 0.01


class Pool:
    """Hands a sweep's tasks to worker processes, and passes their events on."""

    def __init__(
        self,
        setup: protocol.WorkerSetup,
        size: int,
        backlog: Backlog,
        on_event: OnEvent,
        permit: Callable[[], bool],
    ) -> None:
        self.setup = setup
        self.size = size
        self.backlog = backlog
        self.on_event = on_event
        self.permit = permit
        self.share = trial_sharer()

    def run(self, is_wanted: Callable[[], bool] = lambda: True) -> None:
        workers: list[_Worker] = []
        # Under a cap, workers wait for an answer before each live call.
        pause = _PAUSE_SECONDS / (10 if self.setup.job.is_capped else 1)
        try:
            while (self.backlog or any(worker.tasks for worker in workers)) and is_wanted():
                while self.backlog and len(workers) < self.size:
                    workers.append(_Worker(self))
                wait([w.process.messages for w in workers if w.process.connected], _POLL_SECONDS)
                workers = [worker for worker in workers if worker.attend()]
                self.on_event(WorkersQuiet())
                time.sleep(pause)
        finally:
            for worker in workers:
                worker.process.end(patiently=not worker.tasks)
            for worker in workers:
                worker.process.wait()


class _Worker:
    """Follows what one worker is doing, so that its end can be laid to the right run."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.tasks = deque(pool.backlog.batch(pool.size))
        self.process = WorkerProcess()
        self.process.order(pool.setup)
        self._loaded = False
        self._idle = False
        self._overdue = False
        self._batch = 0, 0.0
        self._run_began: float | None = None
        # Of the first task: are its clean runs over, its trials so far, and the one under way.
        self._opened = False
        self._done: list[Trial] = []
        self._trial: list[Any] | None = None

    def attend(self) -> bool:
        """False once the worker has gone and its tasks are settled."""
        if not self.process.connected:
            if self.process.is_gone:
                self._settle()
                return False
            return True
        try:
            for kind, *content in self.process.read():
                self._hear(kind, content)
        except EOFError:
            self.process.end()
            return True
        timeout = self._pool.setup.timeout
        if timeout and self._run_began and time.monotonic() - self._run_began > timeout:
            self._overdue = True
            self.process.end()
        elif self._idle:
            self._send_batch()
        return True

    def _hear(self, kind: int, content: list[Any]) -> None:
        if kind == protocol.TRIAL_STARTS:
            self._trial, self._run_began = content, time.monotonic()
        elif kind == protocol.SCORED:
            self._run_began = None
            self._score(*content)
        elif kind == protocol.RUN_STARTS:
            self._run_began = time.monotonic()
        elif kind == protocol.RUN_ENDS:
            self._run_began = None
        elif kind == protocol.EVENT and isinstance(content[0], WorkerRead):
            self._pool.on_event(content[0])
        elif kind == protocol.EVENT:
            self._pass_on(*content)
        elif kind == protocol.LIVE_CALL:
            permitted = self._pool.permit()
            if self._pool.setup.job.is_capped:
                self.process.answer(permitted)
        elif kind == protocol.READY:
            self._loaded = self._idle = True
            if self._batch[0]:
                self._pool.backlog.note_pace(self._batch[0], time.monotonic() - self._batch[1])
        else:
            raise CapReached if kind == protocol.REFUSED else content[0]

    def _send_batch(self) -> None:
        if not self.tasks:
            self.tasks.extend(self._pool.backlog.batch(self._pool.size))
        if self.tasks:
            self._idle = False
            self._batch = len(self.tasks), time.monotonic()
            self.process.order(list(self.tasks))

    def _score(self, row: tuple[Any, ...], position: int, live: int = 0, saved: int = 0) -> None:
        self._trial = None
        self._done.append(trial := self._pool.share(row))
        self._pool.on_event(TrialScored(trial, position, live, saved))

    def _pass_on(self, event: Event) -> None:
        self._opened = isinstance(event, CaseOpened)
        if not self._opened:
            self.tasks.popleft()
            self._done = []
        self._pool.on_event(event)

    def _settle(self) -> None:
        ending = self.process.wait()
        if not self._loaded:
            target = self._pool.setup.location.target
            raise UsageError(f"a worker ended while it loaded {target} ({ending})")
        if self.tasks and not self._idle:
            self._record_the_interrupted_run(self.tasks[0], ending)
        self._pool.backlog.give_back(list(self.tasks))

    def _record_the_interrupted_run(self, task: Task, ending: str) -> None:
        setup = self._pool.setup
        late = f"did not end within {setup.timeout or 0:g} s"
        what = f"a clean run {late if self._overdue else f'ended its process ({ending})'}"
        if setup.job.survey:
            self._pass_on(CaseSurveyed((task.seed, task.case), [], 0, 0, {}, set()))
        elif self._trial is not None:
            row, position, shared = self._trial
            if shared is None:
                outcome: Outcome = "hung" if self._overdue else "error"
                self._score(Trial(*row)._replace(outcome=outcome), position)
            else:
                # Nothing shows which of the modes would have ended so.
                task = task._replace(apart=task.apart | {shared})
            self.tasks[0] = task._replace(done=(*task.done, *self._done))
        elif self._opened:
            self._pass_on(CaseClosed(task.seed, task.case, task.parts, leak=what))
        else:
            channel = "timeout" if self._overdue else "traceback"
            modes = setup.job.coverage.modes
            alarms = tuple(FalseAlarm(mode.name, None, None, channel, what) for mode in modes)
            self._pass_on(CaseOpened(CaseRecord(task.seed, task.case, alarms)))
            self._pass_on(CaseClosed(task.seed, task.case, task.parts))
