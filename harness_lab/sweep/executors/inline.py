"""Runs tasks in this process."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from harness_lab.sweep.engine.cost import Allowance
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.harness import RunListener
from harness_lab.sweep.job import Job, OnEvent, Task
from harness_lab.sweep.task_runner import TaskRunner


def run_inline(
    bench: BenchDefinition, job: Job, tasks: Iterable[Task], on_event: OnEvent, allowance: Allowance
) -> None:
    with _hearing_ctrl_c() as watch:
        task_runner = TaskRunner(bench, job, on_event, allowance.permit, watch)
        for task in tasks:
            task_runner.do(task)


class _CtrlC(RunListener):
    """A harness may swallow Ctrl-C. The run that it hit must still not be scored."""

    pressed = False

    def press(self, *_: object) -> None:
        self.pressed = True
        raise KeyboardInterrupt

    def run_ends(self) -> None:
        if self.pressed:
            raise KeyboardInterrupt


@contextmanager
def _hearing_ctrl_c() -> Iterator[RunListener]:
    watch = _CtrlC()
    on_main = threading.current_thread() is threading.main_thread()
    if not on_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield watch
        return
    signal.signal(signal.SIGINT, watch.press)
    try:
        yield watch
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
