"""What passes between a sweep and its workers.

Orders go down one pipe, and messages come up another. A worker that needs leave for a live call
waits for one byte on a third.
"""

import pickle
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.job import Job
from harness_lab.sweep.location import BenchLocation

# A message is a tuple that begins with one of these.
READY, RUN_STARTS, RUN_ENDS, TRIAL_STARTS, SCORED, EVENT, LIVE_CALL, REFUSED, FAILED = range(9)
RETURNED = 9
Message = tuple[Any, ...]

YES, NO = b"y", b"n"
_HEADER = 4


class WorkerSetup(NamedTuple):
    """A worker's first order. Batches of tasks follow."""

    job: Job
    location: BenchLocation
    digest: str
    version: str
    folder: str
    redaction: str
    timeout: float | None
    allows_effects: bool
    log_readers: str


class Errand(NamedTuple):
    """An order in place of a task. The worker returns `work(bench, job)`."""

    work: Callable[[BenchDefinition, Any], Any]
    job: Any


def frame(messages: list[Message]) -> bytes:
    body = pickle.dumps(messages, 5)
    return len(body).to_bytes(_HEADER) + body


class MessageReader:
    def __init__(self) -> None:
        self._rest = b""

    def messages_in(self, chunk: bytes) -> Iterator[Message]:
        data, start = self._rest + chunk, 0
        while (end := start + _HEADER + int.from_bytes(data[start : start + _HEADER])) <= len(data):
            yield from pickle.loads(data[start + _HEADER : end])
            start = end
        self._rest = data[start:]
