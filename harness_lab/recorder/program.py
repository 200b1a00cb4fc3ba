"""Records what a program does besides its calls: its tests, crashes, imports and own ports."""

import atexit
import sys
import threading
from functools import partial, wraps
from typing import Any

from .calls import end_open_calls
from .events import Events
from .imports import when_imported
from .steps import described


def follow_program(events: Events) -> None:
    """It sets no signal handler. Each event is stored as it ends, so a kill loses none."""
    atexit.register(_at_exit, events)
    when_imported("_pytest.runner", partial(_follow_tests, events))
    when_imported("socket", partial(_follow_ports, events))
    plain = threading.excepthook

    @wraps(plain)
    def in_a_thread(crash: Any) -> Any:
        if isinstance(crash.exc_value, Exception):
            events.note("crash", in_thread=True, **described(crash.exc_value))
        return plain(crash)

    threading.excepthook = in_a_thread


def _at_exit(events: Events) -> None:
    end_open_calls()
    # Python leaves it here, whichever `excepthook` printed it. pytest does so for a failed test.
    error = getattr(sys, "last_value", None)
    if isinstance(error, Exception) and "_pytest.runner" not in sys.modules:
        events.note("crash", **described(error))
    if events.has_events:
        names = {name.partition(".")[0] for name in list(sys.modules)} - sys.stdlib_module_names
        events.note("imports", modules=sorted(names), path=[str(each) for each in sys.path])


def _follow_tests(events: Events, runner: Any) -> None:
    plain = runner.call_and_report

    @wraps(plain)
    def call_and_report(*args: Any, **kwargs: Any) -> Any:
        report = plain(*args, **kwargs)
        if report.when == "call" or report.outcome != "passed":
            crash = getattr(report.longrepr, "reprcrash", None)
            text = str(getattr(crash, "message", ""))[:2000] if report.failed else ""
            events.note("test", test=report.nodeid, outcome=report.outcome, text=text)
        return report

    runner.call_and_report = call_and_report


def _follow_ports(events: Events, socket: Any) -> None:
    """A call to a port of the program's own is no call to the world."""
    plain = socket.socket.bind

    def bind(self: Any, address: Any) -> None:
        plain(self, address)
        if isinstance(address, tuple) and self.type == socket.SOCK_STREAM:
            events.note("port", port=self.getsockname()[1])

    socket.socket.bind = bind
