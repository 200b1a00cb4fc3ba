"""Ends a command whose harness cannot be interrupted."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from harness_lab.cli.exits import Exit
from harness_lab.sweep.engine.harness import RunListener

_GRACE_SECONDS = 5.0


class LastResort(RunListener):
    """Ends the process when a run goes on after its deadline has passed and been raised in it."""

    has_deadline = True

    def __init__(self, seconds: float, errors: int) -> None:
        self._seconds, self._errors = seconds, errors
        self._timer: threading.Timer | None = None

    def run_starts(self) -> None:
        self.run_ends()
        self._timer = threading.Timer(self._seconds + _GRACE_SECONDS, self._give_up)
        self._timer.daemon = True
        self._timer.start()

    def run_ends(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _give_up(self) -> None:
        text = f"hung: a run did not end within {self._seconds:g} s, and could not be interrupted"
        os.write(self._errors, f"harness-lab: {text}\n".encode())
        os._exit(Exit.INCONCLUSIVE)


@contextmanager
def last_resort(seconds: float) -> Iterator[LastResort]:
    """It keeps its own way to standard error, which is muted while the harness runs."""
    errors = os.dup(2)
    watch = LastResort(seconds, errors)
    try:
        yield watch
    finally:
        watch.run_ends()
        os.close(errors)


def leave_behind(earlier: list[threading.Thread]) -> None:
    """Python would wait at exit for the threads that a hung run started."""
    if any(not each.daemon and each not in earlier for each in threading.enumerate()):
        sys.stdout.flush()
        os._exit(Exit.FINE)
