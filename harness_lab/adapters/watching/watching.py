"""`hl.watch`: starts and stops the watching of this process."""

import atexit
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any, Self

from harness_lab.adapters.watching.process_end import before_the_end, follow_process_end
from harness_lab.adapters.watching.reporting import Reporter
from harness_lab.adapters.watching.watcher import Watcher
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.suites.behaviour import with_behaviour
from harness_lab.core.errors import UsageError
from harness_lab.core.files.kinds import Kind
from harness_lab.core.files.watched_file import WatchedFile
from harness_lab.core.files.writing import FilePath, is_descriptor, is_stream, require_addable
from harness_lab.core.records.finding import Finding
from harness_lab.recorder.calls import observers
from harness_lab.recorder.clients import hook_clients
from harness_lab.recorder.functions import when_defined
from harness_lab.runtime.named_steps import make_step
from harness_lab.runtime.scope import outside_runs

MEMORY_MB = 16


def watch(
    path: FilePath | None = None,
    *,
    checks: Any = None,
    steps: Mapping[str, str] | None = None,
    on_finding: Callable[[Finding], Any] | None = None,
    sample: float = 1.0,
    memory_mb: float = MEMORY_MB,
) -> "Watching":
    """Watches the model calls and steps of this process, until it ends or the `with` block does.

    It only reports. It never raises, and its own troubles go to the logger `harness_lab`.

    path: a file that each run is appended to, as a trace. One of another kind is left alone.
    checks: as for `hl.run`.
    steps: the layer of each function to record, as in `{"app.memory.trim": "context"}`.
    on_finding: called with each `Finding`, which also goes to `logging` and the current span.
    sample: the share of runs that are checked and stored.
    memory_mb: about how much the open runs may hold. Past it, some are ended and stored.
    """
    reporter = Reporter(on_finding, logs=True)
    return Watching(path, checks, steps, reporter, sample=sample, memory_mb=memory_mb)


class Watching:
    """What `hl.watch` returns: a context manager, with `flush` and `close`."""

    def __init__(
        self,
        path: FilePath | None,
        checks: Any,
        steps: Mapping[str, str] | None,
        reporter: Reporter,
        *,
        sample: float = 1.0,
        memory_mb: float = MEMORY_MB,
        by_test: bool = False,
        replaces: bool = False,
    ) -> None:
        self._reporter = reporter
        self._watcher: Watcher | None = None
        self._file: WatchedFile | None = None
        self._undo: list[Callable[[], None]] = []
        try:
            if not 0 <= sample <= 1:
                raise ValueError(f"sample is a share from 0 to 1, not {sample!r}")
            if path and not replaces:
                path = self._joined(path)
            file, most = path and os.path.abspath(path), int(memory_mb * (1 << 20))
            options: Any = {"sample": sample, "most_bytes": most, "by_test": by_test}
            options["replaces"] = replaces
            options["named"] = named = dict(steps or {})
            self._start(Watcher(file or None, self._usable(checks), reporter, **options))
            for name, layer in named.items():
                when_defined(name, partial(self._make_step, name, layer))
        except Exception as error:
            reporter.trouble(f"cannot watch as asked: {error}")

    def _joined(self, path: FilePath) -> FilePath | None:
        """Tells `harness-lab watch` that the runs added from now on are not its to replace."""
        try:
            require_addable(path, Kind.TRACES)
        except UsageError as error:
            self._reporter.trouble(f"storing no runs: {error}")
            return None
        if not (is_stream(path) or is_descriptor(path)):
            # Where the folder cannot be written, nothing can replace the file either.
            with suppress(UsageError):
                self._file = WatchedFile(path)
                atexit.register(self._file.close)
        return path

    def _usable(self, checks: Any) -> CheckSet:
        try:
            return with_behaviour(CheckSet.of(checks))
        except Exception as error:
            self._reporter.trouble(f"going on with the stock checks only: {error}")
            return with_behaviour(CheckSet.of(None))

    def _start(self, watcher: Watcher) -> None:
        self._watcher = watcher
        hook_clients()
        follow_process_end()
        joined: list[tuple[list[Any], Any]] = [
            (before_the_end, watcher.flush),
            (observers, watcher.observe),
            (outside_runs, watcher),
        ]
        for others, own in joined:
            others.append(own)
            self._undo.append(partial(others.remove, own))
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=watcher.start_over)

    def _make_step(self, name: str, layer: str, function: FunctionType) -> None:
        try:
            if self._watcher is not None:
                self._undo.append(make_step(function, name, layer))
                self._reporter.counts[f"found {name}"] += 1
        except Exception as error:
            self._reporter.trouble(f"cannot make a step of {name}: {error}")

    def flush(self) -> None:
        """Ends the open runs now, reports what their ends show, and stores them."""
        if self._watcher is not None:
            self._watcher.flush()

    def close(self) -> None:
        """Stops watching, and flushes."""
        while self._undo:
            self._undo.pop()()
        self.flush()
        self._watcher = None
        if self._file is not None:
            atexit.unregister(self._file.close)
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
