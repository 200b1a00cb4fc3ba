"""Finds the bench that a TARGET names."""

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.files.writing import FilePath
from harness_lab.sweep.bench import Bench, found_at, import_bench

# The readers of logs are imported on first use, since most benches need none.
if TYPE_CHECKING:
    from harness_lab.chat.logs.conversations import Log
    from harness_lab.chat.logs.tally import Tally

# Each is a module of `demos` with a `bench` in it.
BUNDLED = ("checkout", "tickets", "extraction", "upvote")
_LOG_SUFFIXES = (".jsonl", ".json", ".ndjson", ".gz")


@dataclass(frozen=True, slots=True)
class Target:
    """One bench's name, or the files and folders of a log, or a recording with its `command`."""

    names: tuple[str, ...]
    skip_bad: bool = False
    command: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.names:
            raise UsageError("no target was given")
        if self.command and (len(self.names) > 1 or not _names_a_log(self.names[0])):
            raise UsageError(
                "a command goes with one recording, as in: agent.jsonl -- python app.py"
            )
        if len(self.names) > 1 and (odd := [n for n in self.names if not _names_a_log(n)]):
            raise UsageError(f"only logs can be given together, and there is no log {odd[0]!r}")

    def __str__(self) -> str:
        return self.names[0] if len(self.names) == 1 else shlex.join(self.names)

    @classmethod
    def of(cls, given: "AnyTarget", skip_bad: bool = False) -> "Target":
        """From one name or several. A `Target` stays as it is."""
        if isinstance(given, Target):
            return given
        names = [given] if isinstance(given, str | os.PathLike) else given
        return cls(tuple(os.fspath(name) for name in names), skip_bad)

    @property
    def words(self) -> list[str]:
        """As a command line has it."""
        return [*self.names, *(["--skip-bad"] if self.skip_bad else [])]

    @property
    def after_options(self) -> list[str]:
        """What a command line ends with."""
        return ["--", *self.command] if self.command else []

    def to_dict(self) -> dict[str, Any]:
        """As the `source` of a results file has it."""
        more = {"more_targets": list(self.names[1:]), "skip_bad": self.skip_bad}
        more["command"] = list(self.command)
        return {"target": self.names[0], **{key: value for key, value in more.items() if value}}

    def log(self) -> "Log":
        """For a target that `is_log`."""
        from harness_lab.chat.logs.conversations import Log

        return Log(self.names, skip_bad=self.skip_bad)


AnyTarget = Target | FilePath | Iterable[FilePath]


def load_bench(
    target: AnyTarget,
    checks: str | None = None,
    *,
    skip_bad: bool = False,
    command: Sequence[str] = (),
) -> Bench:
    """The bench that a TARGET names, as the commands find it.

    target: a bundled bench's name, `file.py:name`, `module:name`, or a conversation log: a file, a
        folder, or a list of these.
    checks: a checks file to add to the bench's own checks.
    skip_bad: go past the broken lines of a log.
    command: the program to run, as a list of words, where the target is its recording.
    """
    named = Target.of(target, skip_bad)
    if isinstance(command, str):
        raise UsageError('command takes a list of words, as in ["python", "app.py"]')
    if command:
        named = replace(named, command=tuple(command))
    if named.command:
        words = [*named.names, *named.after_options]
        bench = found_at(shlex.join(words), partial(_find_recorded, named))
    else:
        bench = found_at(str(named), partial(_find_log, named) if is_log(named) else _find)
    return bench if checks is None else bench.with_checks(checks)


def is_log(target: AnyTarget) -> bool:
    """Whether the target is a log or stored traces, and so has no code."""
    named = Target.of(target)
    return not named.command and _names_a_log(named.names[0])


def tally_of(bench: Bench) -> "Tally | None":
    """What was read for a bench that re-enacts a log."""
    return getattr(bench, "tally", None)


def _names_a_log(name: str) -> bool:
    path = Path(name)
    if name in BUNDLED or path.suffix == ".py":
        return False
    return path.suffix.lower() in _LOG_SUFFIXES or os.path.exists(name)


def _find_log(target: Target, _name: str) -> tuple[Bench, tuple[str, ...]]:
    from harness_lab.adapters.conversation.assembly import bench_of

    log = target.log()
    return bench_of(log), tuple(log.files)


def _find_recorded(target: Target, _name: str) -> tuple[Bench, str]:
    from harness_lab.analysis.replay.sweeping import recorded_bench

    return recorded_bench(target.names[0], target.command), target.names[0]


def _find(target: str) -> tuple[Bench, str | None]:
    """The bench, and the file that holds it."""
    if target in BUNDLED:
        return import_bench(f"harness_lab.demos.{target}:bench")[0], None
    if target.endswith(".py"):
        target += ":bench"
    if ":" not in target:
        error = unknown_name("target", target, BUNDLED)
        raise UsageError(f"{error} (or give file.py:name, module:name or a conversation log)")
    return import_bench(target)
