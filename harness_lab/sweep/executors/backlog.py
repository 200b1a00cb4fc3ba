"""Hands out tasks in batches that are worth the cost of sending them."""

from collections import deque
from collections.abc import Iterable
from itertools import islice

from harness_lab.sweep.job import Task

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
