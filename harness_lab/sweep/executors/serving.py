"""Inside a worker: loads the bench again, and does the tasks that it is sent."""

import os
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from harness_lab import __version__
from harness_lab.bench import Bench, source_of
from harness_lab.engine.cost import CapReached
from harness_lab.engine.harness import Watch
from harness_lab.engine.results import Trial
from harness_lab.errors import UsageError
from harness_lab.sweep.executors import wire
from harness_lab.sweep.job import Event, Scored
from harness_lab.sweep.task_runner import TaskRunner
from harness_lab.values.secrets import PATTERNS_VARIABLE

# True in a worker, where a script that sweeps as it is imported would start workers without end.
in_worker = False


def serve(load: Callable[[str], Bench], orders: int, messages: int, permits: int) -> None:
    global in_worker
    in_worker = True
    for descriptor in (orders, messages, permits):
        os.set_inheritable(descriptor, False)
    with suppress(EOFError, BrokenPipeError), open(orders, "rb") as inbox:
        briefing: wire.Briefing = pickle.load(inbox)
        uplink = _Uplink(messages, permits, briefing)
        try:
            _work(_loaded(load, briefing), briefing, inbox, uplink)
        except CapReached:
            uplink.send(wire.REFUSED)
        except UsageError as error:
            uplink.send(wire.FAILED, error)


def _loaded(load: Callable[[str], Bench], briefing: wire.Briefing) -> Bench:
    if briefing.version != __version__:
        raise UsageError(f"a worker has harness-lab {__version__}, not {briefing.version}")
    os.environ[PATTERNS_VARIABLE] = briefing.redaction
    # On another machine the folder may not exist; the worker's own then stands for it.
    with suppress(OSError):
        os.chdir(briefing.folder)
    try:
        bench = load(briefing.source.target)
        for checks in briefing.source.checks:
            bench = bench.with_checks(checks)
    except UsageError as error:
        raise UsageError(f"in a worker: {error}") from None
    source = source_of(bench)
    if source is None or source.digest() != briefing.digest:
        raise UsageError(f"a worker found other content in {briefing.source.target} or its checks")
    return bench


def _work(bench: Bench, briefing: wire.Briefing, inbox: BinaryIO, uplink: "_Uplink") -> None:
    task_runner = TaskRunner(
        bench, briefing.job, uplink.take, uplink.permit, uplink, uplink.announce
    )
    while True:
        uplink.send(wire.READY)
        for task in pickle.load(inbox):
            task_runner.do(task)


class _Uplink(Watch):
    """Holds messages back until a run starts, so that a trial costs one write."""

    def __init__(self, messages: int, permits: int, briefing: wire.Briefing) -> None:
        self.has_deadline = briefing.timeout is not None
        self._messages = messages
        self._permits = permits
        self._capped = briefing.capped
        self._held: list[wire.Message] = []
        self._in_trial = False
        self._lock = threading.Lock()

    def send(self, *message: object) -> None:
        with self._lock:
            held, self._held = self._held, []
            data = wire.frame([*held, message])
            while data:
                data = data[os.write(self._messages, data) :]

    def announce(self, trial: Trial, position: int) -> None:
        self._in_trial = True
        self.send(wire.TRIAL_STARTS, tuple(trial), position)

    def run_starts(self) -> None:
        if not self._in_trial:
            self.send(wire.RUN_STARTS)

    def run_ends(self) -> None:
        if not self._in_trial:
            self.send(wire.RUN_ENDS)

    def take(self, event: Event) -> None:
        if isinstance(event, Scored):
            self._in_trial = False
            self._held.append((wire.SCORED, tuple(event.trial), *event[1:]))
        else:
            self.send(wire.EVENT, event)

    def permit(self) -> bool:
        self.send(wire.LIVE_CALL)
        return not self._capped or os.read(self._permits, 1) == wire.YES
