"""`hl.watch`: starts and stops the recording of this process."""

import atexit
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from harness_lab.adapters.watching.reporting import Reporter
from harness_lab.core.errors import UsageError
from harness_lab.core.files.kinds import Kind
from harness_lab.core.files.watched_file import WatchedFile
from harness_lab.core.files.writing import (
    FilePath,
    is_descriptor,
    is_stream,
    make_parents,
    require_addable,
)
from harness_lab.core.records.finding import Finding
from harness_lab.recorder.events import Events
from harness_lab.recorder.recording import Recording

if TYPE_CHECKING:
    from harness_lab.adapters.watching.live import LiveChecks

MEMORY_MB = 16


def watch(
    path: FilePath | None = None,
    *,
    checks: Any = None,
    steps: Mapping[str, str] | None = None,
    on_finding: Callable[[Finding], Any] | None = None,
    sample: float = 1.0,
    memory_mb: float = MEMORY_MB,
    all_http: bool = False,
) -> "Watching":
    """Records the model calls and steps of this process, until it ends or the `with` block does.

    It never raises, and its own troubles go to the logger `harness_lab`. Given only a `path`, it
    records and checks nothing. Otherwise it also checks each call as it ends.

    path: a recording that each call is appended to. A file of another kind is left alone.
    checks: as for `hl.run`. `[]` asks for the stock checks alone.
    steps: the layer of each function to record, as in `{"app.memory.trim": "context"}`.
    on_finding: called with each `Finding`, which also goes to `logging` and the current span.
    sample: the share of conversations that are checked and stored.
    memory_mb: about how much the checks may hold of open conversations.
    all_http: record other HTTP calls too, so that the tools can be replayed.
    """
    watching = Watching(Reporter(on_finding))
    try:
        if not 0 <= sample <= 1:
            raise ValueError(f"sample is a share from 0 to 1, not {sample!r}")
        watching._start(path, dict(steps or {}), sample, all_http)
        if checks is not None or on_finding is not None or path is None:
            watching._check(checks, int(memory_mb * (1 << 20)))
    except Exception as error:
        watching._reporter.trouble(f"cannot watch as asked: {error}")
    return watching


class Watching:
    """What `hl.watch` returns: a context manager, with `flush` and `close`."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._recording: Recording | None = None
        self._live: LiveChecks | None = None
        self._file: WatchedFile | None = None

    def _start(
        self, path: FilePath | None, steps: dict[str, str], sample: float, all_http: bool
    ) -> None:
        self._events = Events(self._joined(path) if path else None, self._reporter.trouble)
        self._events.named = steps
        self._recording = Recording(self._events, steps, sample=sample, all_http=all_http)
        atexit.register(self.close)

    def _joined(self, path: FilePath) -> str | None:
        """Tells `harness-lab watch` that what is added from now on is not its to replace."""
        try:
            require_addable(path, Kind.RECORDING)
        except UsageError as error:
            self._reporter.trouble(f"storing no runs: {error}")
            return None
        if not (is_stream(path) or is_descriptor(path)):
            # Where the folder cannot be written, nothing can replace the file either.
            with suppress(UsageError, OSError):
                make_parents(path)
                self._file = WatchedFile(path)
        return os.path.abspath(path)

    def _check(self, checks: Any, most_bytes: int) -> None:
        from harness_lab.adapters.watching.live import LiveChecks
        from harness_lab.checks.checkset import CheckSet
        from harness_lab.checks.suites.behaviour import with_behaviour

        try:
            usable = CheckSet.of(checks)
        except Exception as error:
            self._reporter.trouble(f"going on with the stock checks only: {error}")
            usable = CheckSet.of(None)
        self._live = LiveChecks(with_behaviour(usable), self._reporter, most_bytes)
        self._events.listeners.append(self._live.take)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._live.start_over)

    def flush(self) -> None:
        """Ends the open runs now, and reports what their ends show."""
        if self._live is not None:
            self._events.aside(self._live.flush)

    def close(self) -> None:
        """Stops watching, and flushes."""
        atexit.unregister(self.close)
        if self._recording is not None:
            self._recording.close()
        self.flush()
        self._recording = self._live = None
        if self._file is not None:
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
