"""Records the calls that pass a proxy, with the recorder's own code."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from harness_lab.core.files.kinds import Kind
from harness_lab.core.files.writing import (
    FilePath,
    explaining_failure,
    make_parents,
    private,
    require_addable,
)
from harness_lab.recorder.calls import HttpCall, Tap
from harness_lab.recorder.effects.guard import carried_guard
from harness_lab.recorder.events import Events
from harness_lab.recorder.exchanges import Exchanges
from harness_lab.recorder.parts import Line


class _OfAClient(Events):
    """Our own task, test and Python say nothing about the program that called us."""

    def begin(self, kind: str) -> Line:
        event = super().begin(kind)
        return {key: event[key] for key in ("event", "id", "process", "began")}

    def end(self, event: Line, live: Any = None) -> None:
        """Writing the recording is no effect of the run that a bench guards."""
        token = carried_guard.set(None)
        try:
            super().end(event, live)
        finally:
            carried_guard.reset(token)

    def opening(self) -> list[Line]:
        *program, process = super().opening()
        return [*program, {**process, "python": None}]


class Taping:
    """`trouble` and `program` are as for `Events`. With a program, all its HTTP is recorded."""

    def __init__(
        self, path: str | None, trouble: Callable[[str], None], program: Line | None = None
    ) -> None:
        self.events = _OfAClient(path, trouble, program)
        self.exchanges = Exchanges(self.events, all_http=program is not None)

    @classmethod
    def adding_to(cls, path: FilePath, trouble: Callable[[str], None]) -> "Taping":
        """A file that cannot take the calls is refused before the first is made."""
        require_addable(path, Kind.RECORDING)
        with explaining_failure(path):
            make_parents(path)
            if not os.path.exists(path):
                os.close(private(os.fspath(path), os.O_CREAT))
        return cls(os.path.abspath(path), trouble)

    @contextmanager
    def tap(self, call: HttpCall) -> Iterator[Tap]:
        """End the tap before the client has all of the reply, or its next call may seem to race."""
        tap = Tap(filter(None, [self.exchanges.observe(call)]))
        try:
            yield tap
        except (Exception, asyncio.CancelledError) as error:
            tap.fail(error)
            raise
        tap.end(whole=True)
