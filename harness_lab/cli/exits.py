"""How a command ends: its exit codes and its errors."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import NoReturn

import click

from harness_lab.core.errors import NothingToScore, UsageError
from harness_lab.core.values.describe import shorten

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
