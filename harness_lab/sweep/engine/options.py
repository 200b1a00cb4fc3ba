"""What a sweep is asked to cover."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.files.writing import FilePath
from harness_lab.runtime.modes import MODES, Mode, mode_named
from harness_lab.sweep.faults.catalogue import asks_for_code, operators_for

PERSISTENCES = ("persistent", "transient", "both")
MOST_WORKERS = 200
_OPTIONAL = ("changed", "max_trials", "max_trial_calls")

Names = str | Iterable[str] | None


@dataclass(frozen=True, slots=True)
class Coverage:
    """Which trials a sweep runs.

    An empty `layers` or `faults` means no restriction.
    """

    modes: tuple[Mode, ...]
    seed: int = 0
    seeds: int = 1
    layers: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    persistence: str = "persistent"
    # A git revision. Code faults are kept to the lines that differ from it.
    changed: str | None = None
    max_trials: int | None = None
    max_trial_calls: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.seeds, int) or self.seeds < 1:
            raise UsageError(f"seeds is how many seeds to run, 1 or more, not {self.seeds!r}")
        _require_whole("max_trials", self.max_trials, len(self.modes))
        _require_whole("max_trial_calls", self.max_trial_calls, 0)
        if self.persistence not in PERSISTENCES:
            raise unknown_name("persistence", self.persistence, PERSISTENCES)
        for name in self.faults:
            operators_for(name)
        if self.changed is not None and not asks_for_code(self.faults):
            raise UsageError("--changed picks the lines for code faults; add --faults code")

    def to_dict(self) -> dict[str, Any]:
        return {
            "modes": [mode.name for mode in self.modes],
            "seed": self.seed,
            "seeds": self.seeds,
            "layers": list(self.layers),
            "faults": list(self.faults),
            "persistence": self.persistence,
            **{name: value for name in _OPTIONAL if (value := getattr(self, name)) is not None},
        }


@dataclass(frozen=True, slots=True)
class Execution:
    """Where and how a sweep runs, as opposed to what it covers."""

    workers: int | None = None
    timeout: float | None = None
    scheduler: str | None = None
    journal: FilePath | None = None
    resume: bool = False
    max_live_calls: int | None = None
    dry_run: bool = False
    cache: FilePath | None = None

    def __post_init__(self) -> None:
        _require_whole("workers", self.workers, 1)
        _require_whole("max_live_calls", self.max_live_calls, 0)
        if self.cache is not None and os.path.isfile(self.cache):
            raise UsageError(f"the cache is a folder, and {self.cache} is a file")
        if self.workers is not None and self.workers > MOST_WORKERS:
            raise UsageError(f"at most {MOST_WORKERS} workers; for more, use a scheduler")
        timeout = self.timeout
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise UsageError(f"timeout must be a positive number of seconds, not {timeout!r}")
        if self.workers is not None and self.scheduler is not None:
            raise UsageError("give workers or a scheduler, not both; a cluster has its own workers")
        if self.resume and self.journal is None:
            raise UsageError("resume needs the journal of the sweep that it is to finish")

    @property
    def isolates(self) -> bool:
        return (self.workers, self.timeout, self.scheduler) != (None, None, None)


def _require_whole(name: str, value: Any, least: int) -> None:
    if value is not None and (type(value) is not int or value < least):
        raise UsageError(f"{name} must be a whole number, {least} or more, not {value!r}")


def names_in(given: Names) -> tuple[str, ...]:
    """Takes a list or comma-separated text."""
    parts = given.split(",") if isinstance(given, str) else given or ()
    return tuple(dict.fromkeys(part.strip() for part in parts if part.strip()))


def modes_in(given: str | Iterable[str | Mode] | None) -> tuple[Mode, ...]:
    chosen = names_in(given) if isinstance(given, str) else tuple(given or ())
    return tuple(dict.fromkeys(map(mode_named, chosen or MODES)))
