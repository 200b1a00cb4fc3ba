"""Numbers the events of this process, and hands each on as it ends."""

import itertools
import os
import sys
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from .parts import Line
from .places import task_here
from .tape import HEAD, Tape

TEST_VARIABLE = "PYTEST_CURRENT_TEST"

# Gets an event, and for a step its real arguments and output.
Listener = Callable[[Line, Any], None]


class _OfThisThread(threading.local):
    is_busy = False


class Events:
    """No failure in here reaches the program. `trouble` is told of each.

    `program` is the line that describes the command, where one is watched as a whole.
    """

    def __init__(
        self, path: str | None, trouble: Callable[[str], None], program: Line | None = None
    ) -> None:
        self.trouble, self.program = trouble, program
        self.listeners: list[Listener] = []
        # The steps that a process which watches itself was told to record.
        self.named: dict[str, str] = {}
        # Gives the events to store, once one has ended.
        self.kept_of: Callable[[Line, Any], list[tuple[Line, Any]]] = lambda *ended: [ended]
        self._path = path
        # The step that this context is in, and the last call of a model that it made.
        self.parent: ContextVar[str | None] = ContextVar("harness_lab_parent", default=None)
        self.after: ContextVar[str | None] = ContextVar("harness_lab_after", default=None)
        self._start_over()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_over)

    def _start_over(self) -> None:
        self._process, self._numbers = os.urandom(4).hex(), itertools.count(1)
        self._lock, self._thread = threading.Lock(), _OfThisThread()
        self._put_off: list[Line] = []
        self._started = time.time()
        self._tape: Tape | None = None

    @property
    def is_busy(self) -> bool:
        """Whether this thread is in the midst of our own work, or of a check's."""
        return self._thread.is_busy

    def aside(self, work: Callable[[], Any]) -> Any:
        """What the work gives, or None if it failed. Nothing that it does is recorded."""
        was_busy, self._thread.is_busy = self._thread.is_busy, True
        try:
            return work()
        except OSError as error:
            self.trouble(f"the recording is incomplete: {error.strerror or error}")
        except Exception as error:
            self.trouble(f"the recording is incomplete: {type(error).__name__}: {error}")
        finally:
            self._thread.is_busy = was_busy
        return None

    def begin(self, kind: str) -> Line:
        """An event that happens here and now."""
        event = {
            "event": kind,
            "id": f"{self._process}-{next(self._numbers)}",
            "process": self._process,
            "began": round(time.time(), 6),
            "task": task_here(),
            "parent": self.parent.get(),
            "after": self.after.get(),
            "test": self.program and os.environ.get(TEST_VARIABLE, "").rpartition(" ")[0],
        }
        return {key: value for key, value in event.items() if value}

    def note(self, kind: str, **fields: Any) -> None:
        self.end({**self.begin(kind), **fields})

    def end(self, event: Line, live: Any = None) -> None:
        event.setdefault("ended", round(time.time(), 6))
        event["process"] = self._process
        for each, values in self.kept_of(event, live):
            self._put_off.append(each)
            # The garbage collector may close a stream in the midst of our work.
            if not self.is_busy:
                self.aside(self._store)
                for listener in self.listeners:
                    self.aside(partial(listener, each, values))

    @property
    def has_events(self) -> bool:
        return self._tape is not None

    def _store(self) -> None:
        with self._lock:
            while self._put_off:
                event = self._put_off.pop(0)
                if self._path is not None:
                    self._tape = self._tape or Tape(self._path, self.opening())
                    self._tape.add(event)

    def opening(self) -> list[Line]:
        """The lines that say whose events these are, with the facts of the run."""
        tempfile = sys.modules.get("tempfile")
        process = {
            **HEAD,
            "event": "process",
            "process": self._process,
            "program": self.program and self.program["program"],
            "steps": self.named,
            "python": sys.executable,
            "started": round(self._started, 6),
            "utc_offset": time.localtime().tm_gmtoff,
            "folder": os.getcwd(),
            "temp": getattr(tempfile, "tempdir", None) or os.environ.get("TMPDIR", "/tmp"),
            "host": os.uname().nodename if hasattr(os, "uname") else None,
        }
        return [self.program, process] if self.program else [process]
