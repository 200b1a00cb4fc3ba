"""What a long command shows while it runs: its progress, and nothing that the harness prints."""

import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from typing import TextIO

import click


@contextmanager
def muted() -> Iterator[TextIO | None]:
    """Also mutes child processes and C code. Yields the terminal, if standard error is one."""
    with ExitStack() as stack:
        terminal = None
        if sys.stderr.isatty():
            terminal = stack.enter_context(os.fdopen(os.dup(sys.stderr.fileno()), "w"))
        _flush()
        for descriptor in (1, 2):
            original = os.dup(descriptor)
            stack.callback(os.close, original)
            stack.callback(os.dup2, original, descriptor)
            os.dup2(_nowhere().fileno(), descriptor)
        stack.callback(_flush)
        stack.enter_context(redirect_stdout(_nowhere()))
        stack.enter_context(redirect_stderr(_nowhere()))
        yield terminal


@cache
def _nowhere() -> TextIO:
    """Never closed, since a harness's logger may hold on to it."""
    descriptor = os.open(os.devnull, os.O_WRONLY)
    return os.fdopen(descriptor, "w", encoding="utf-8", errors="replace", closefd=False)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream is not None:
            stream.flush()
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)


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
