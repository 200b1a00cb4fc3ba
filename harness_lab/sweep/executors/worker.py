"""Inside a worker: loads the bench again, and does the tasks that it is sent."""

import os
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

from harness_lab.core.errors import UsageError
from harness_lab.core.files.modules import READERS_VARIABLE
from harness_lab.core.version import __version__
from harness_lab.recorder.effects import ALLOW_VARIABLE
from harness_lab.recorder.secrets.redacting import PATTERNS_VARIABLE
from harness_lab.sweep.engine.cost import Allowance, CapReached, Meter
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.harness import RunListener
from harness_lab.sweep.engine.results import Trial
from harness_lab.sweep.engine.reuse.dependencies import (
    STATE,
    Digests,
    dependencies_of_a_sweep,
    loading,
)
from harness_lab.sweep.executors import protocol
from harness_lab.sweep.job import Event, Job, TrialScored, WorkerRead
from harness_lab.sweep.task_runner import TaskRunner

# True in a worker, where a script that sweeps as it is imported would start workers without end.
in_worker = False


def serve(orders: int, messages: int, permits: int) -> None:
    global in_worker
    in_worker = True
    for descriptor in (orders, messages, permits):
        os.set_inheritable(descriptor, False)
    with suppress(EOFError, BrokenPipeError), open(orders, "rb") as inbox:
        setup: protocol.WorkerSetup = pickle.load(inbox)
        # On another machine the folder may not exist; the worker's own then stands for it.
        with suppress(OSError):
            os.chdir(setup.folder)
        connection = _SweepConnection(messages, permits, setup)
        try:
            with loading(setup.location.target):
                _work(_loaded(setup), setup, inbox, connection)
        except CapReached:
            connection.send(protocol.REFUSED)
        except UsageError as error:
            connection.send(protocol.FAILED, error)


def _loaded(setup: protocol.WorkerSetup) -> BenchDefinition:
    if setup.version != __version__:
        raise UsageError(f"a worker has harness-lab {__version__}, not {setup.version}")
    os.environ[PATTERNS_VARIABLE] = setup.redaction
    os.environ[ALLOW_VARIABLE] = str(int(setup.allows_effects))
    os.environ[READERS_VARIABLE] = setup.log_readers
    try:
        bench, digest = setup.location.reload(setup.location)
    except UsageError as error:
        raise UsageError(f"in a worker: {error}") from None
    if digest != setup.digest:
        raise UsageError(f"a worker found other content in {setup.location.target} or its checks")
    return bench


def _work(
    bench: BenchDefinition,
    setup: protocol.WorkerSetup,
    inbox: BinaryIO,
    connection: "_SweepConnection",
) -> None:
    task_runner = TaskRunner(
        bench, setup.job, connection.on_event, connection.permit, connection, connection.announce
    )
    while True:
        connection.send(protocol.READY)
        for task in pickle.load(inbox):
            if isinstance(task, protocol.Errand):
                result = task.work(_metered(bench, setup.job, connection), task.job)
                connection.send(protocol.RETURNED, result)
            else:
                task_runner.do(task)


def _metered(bench: BenchDefinition, job: Job, connection: "_SweepConnection") -> BenchDefinition:
    harness = replace(
        bench.harness,
        meter=Meter(
            connection.permit, job.coverage.max_trial_calls, job.cache, is_capped=job.is_capped
        ),
        allowance=_LentAllowance(connection.permit),
        on_run=connection.run_ends,
    )
    return replace(bench, harness=harness)


class _LentAllowance(Allowance):
    """It is kept by the process that started this one."""

    def __init__(self, permit: Callable[[], bool]) -> None:
        super().__init__()
        self._permit = permit

    def permit(self) -> bool:
        return self._permit()


class _SweepConnection(RunListener):
    """Holds messages back until a run starts, so that a trial costs one write."""

    def __init__(self, messages: int, permits: int, setup: protocol.WorkerSetup) -> None:
        self.has_deadline = setup.timeout is not None
        self._messages = messages
        self._permits = permits
        self._capped = setup.job.is_capped
        self._held: list[protocol.Message] = []
        self._reported: Digests = {}
        self._in_trial = False
        self._lock = threading.Lock()

    def send(self, *message: object) -> None:
        with self._lock:
            held, self._held = self._held, []
            data = protocol.frame([*held, message])
            while data:
                data = data[os.write(self._messages, data) :]

    def announce(self, trial: Trial, position: int, shared: str | None) -> None:
        self._in_trial = True
        self.send(protocol.TRIAL_STARTS, tuple(trial), position, shared)

    def run_starts(self) -> None:
        if not self._in_trial:
            self.send(protocol.RUN_STARTS)

    def run_ends(self) -> None:
        if not self._in_trial:
            self.send(protocol.RUN_ENDS)

    def on_event(self, event: Event) -> None:
        if (digests := dependencies_of_a_sweep().current()) != self._reported:
            self._reported = digests
            state = [name for name, digest in digests.items() if digest == STATE]
            self._held.append((protocol.EVENT, WorkerRead(list(digests), state)))
        if isinstance(event, TrialScored):
            self._in_trial = False
            self._held.append((protocol.SCORED, tuple(event.trial), *event[1:]))
        else:
            self.send(protocol.EVENT, event)

    def permit(self) -> bool:
        self.send(protocol.LIVE_CALL)
        return not self._capped or os.read(self._permits, 1) == protocol.YES
