"""Calls a function of the bench for many jobs, in this process or in worker processes."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from multiprocessing.connection import wait
from typing import Any, Self, TypeVar

from harness_lab.core.errors import NothingToScore
from harness_lab.sweep.engine.cost import Allowance, CapReached
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.options import Coverage, Execution
from harness_lab.sweep.executors import protocol
from harness_lab.sweep.executors.isolated import worker_setup
from harness_lab.sweep.executors.process import WorkerProcess
from harness_lab.sweep.job import Job
from harness_lab.sweep.location import BenchLocation

J = TypeVar("J")
R = TypeVar("R")

_POLL_SECONDS = 0.1


class Workers:
    """With no `size`, jobs run in this process. Otherwise jobs and results must be picklable.

    The processes start when they are first needed, and spend the allowance of the bench.
    """

    def __init__(
        self, bench: BenchDefinition, size: int | None = None, location: BenchLocation | None = None
    ) -> None:
        self.bench = bench
        self.size = size or 1
        self._allowance = bench.harness.allowance or Allowance()
        self._setup = None
        if size is not None:
            meter = bench.harness.meter
            coverage = Coverage((), max_trial_calls=meter.max_trial_calls)
            execution = Execution(size)
            job = Job(
                coverage,
                (),
                {},
                cache=meter.cache_folder,
                is_capped=self._allowance.limit is not None,
            )
            self._setup = worker_setup(location, job, execution)
        self._idle: list[WorkerProcess] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        idle, self._idle = self._idle, []
        _end(idle, patiently=True)

    def map(
        self, work: Callable[[BenchDefinition, J], R], jobs: Iterable[J]
    ) -> Generator[R, None, None]:
        """The results in the order of the jobs. Closing it ends the jobs that are under way."""
        if self._setup is None:
            yield from (work(self.bench, job) for job in jobs)
            return
        waiting = deque(enumerate(jobs))
        busy: dict[WorkerProcess, int] = {}
        results: dict[int, R] = {}
        try:
            for position in range(len(waiting)):
                while position not in results:
                    while waiting and len(busy) < self.size:
                        process, (number, job) = self._free_process(), waiting.popleft()
                        busy[process] = number
                        process.order([protocol.Errand(work, job)])
                    wait([process.messages for process in busy], _POLL_SECONDS)
                    for process in list(busy):
                        for result in self._results_from(process):
                            results[busy.pop(process)] = result
                            self._idle.append(process)
                yield results.pop(position)
        finally:
            _end(list(busy), patiently=False)

    def _free_process(self) -> WorkerProcess:
        if self._idle:
            return self._idle.pop()
        process = WorkerProcess()
        process.order(self._setup)
        return process

    def _results_from(self, process: WorkerProcess) -> list[Any]:
        try:
            messages = list(process.read())
        except EOFError:
            raise NothingToScore(
                "the harness ended a worker's process; `sweep --workers` shows in which trial"
            ) from None
        results = []
        for kind, *content in messages:
            if kind == protocol.LIVE_CALL:
                permitted = self._allowance.permit()
                if self._allowance.limit is not None:
                    process.answer(permitted)
            elif kind == protocol.RUN_ENDS and self.bench.harness.on_run is not None:
                self.bench.harness.on_run()
            elif kind == protocol.RETURNED:
                results += content
            elif kind in (protocol.REFUSED, protocol.FAILED):
                raise CapReached if kind == protocol.REFUSED else content[0]
        return results


def _end(processes: list[WorkerProcess], *, patiently: bool) -> None:
    for process in processes:
        process.end(patiently=patiently)
    for process in processes:
        process.wait()
