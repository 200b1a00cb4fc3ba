"""Keeps what a harness prints out of a command's output."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from typing import TextIO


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
