"""How a command ends: its exit codes, its errors, and a harness that cannot be interrupted."""

import errno
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import NoReturn

import click

from harness_lab.core.errors import NothingToScore, UsageError
from harness_lab.core.values.describe import shorten
from harness_lab.sweep.engine.harness import RunListener

# click 8.1 has no such error, and prints the help by itself.
_ASKS_FOR_HELP = getattr(click.exceptions, "NoArgsIsHelpError", ())


class Exit(IntEnum):
    """The exit codes of every command."""

    FINE = 0
    FOUND = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    INTERRUPTED = 130


def stop(code: Exit, message: str) -> NoReturn:
    click.echo(f"harness-lab: {shorten(message, 1000)}", err=True)
    sys.exit(code)


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except _ASKS_FOR_HELP:
        raise
    except click.UsageError as error:
        stop(Exit.BAD_INPUT, error.format_message())
    except NothingToScore as error:
        stop(Exit.INCONCLUSIVE, str(error))
    except UsageError as error:
        stop(Exit.BAD_INPUT, str(error))
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        stop(Exit.BAD_INPUT, f"cannot write {error.filename or 'the output'}: {error.strerror}")
    except KeyboardInterrupt:
        stop(Exit.INTERRUPTED, "interrupted")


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
