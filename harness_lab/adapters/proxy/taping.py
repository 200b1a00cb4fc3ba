"""Records the calls that pass a proxy, with the recorder's own code."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness_lab.recorder.calls import HttpCall, Tap
from harness_lab.recorder.events import Events
from harness_lab.recorder.exchanges import Exchanges
from harness_lab.recorder.parts import Line


class _OfAClient(Events):
    """Our own task, test and Python say nothing about the program that called us."""

    def begin(self, kind: str) -> Line:
        event = super().begin(kind)
        return {key: event[key] for key in ("event", "id", "process", "began")}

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
