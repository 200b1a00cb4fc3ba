"""The progress bar of a long command."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

import click

_QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.1


@contextmanager
def progress_bar(
    terminal: TextIO | None, label: str = "Trials"
) -> Iterator[Callable[[int, int], None] | None]:
    """A short sweep shows none, and neither does one without a terminal."""
    if terminal is None:
        yield None
        return
    bar = click.progressbar(length=1, label=label, file=terminal, show_pos=True, show_percent=True)
    due = time.monotonic() + _QUIET_SECONDS
    shown = False

    def show(done: int, expected: int) -> None:
        nonlocal due, shown
        if (now := time.monotonic()) >= due or (shown and done == expected):
            due, shown = now + _REFRESH_SECONDS, True
            bar.length, bar.finished = max(expected, done, 1), False
            bar.update(done - bar.pos)

    try:
        yield show
    finally:
        if shown:
            bar.render_finish()


@contextmanager
def progress_count(terminal: TextIO | None) -> Iterator[Callable[[str], None]]:
    """One line that is rewritten, for work whose size is not known in advance."""
    due = time.monotonic() + _QUIET_SECONDS
    shown = False

    def show(text: str) -> None:
        nonlocal due, shown
        if terminal is not None and (now := time.monotonic()) >= due:
            due, shown = now + _REFRESH_SECONDS, True
            click.echo(f"\r{text}", file=terminal, nl=False)

    try:
        yield show
    finally:
        if shown:
            click.echo(file=terminal)
