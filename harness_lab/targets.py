"""Finds the bench that a TARGET names."""

from pathlib import Path

from harness_lab.bench import Bench, found_at, import_bench
from harness_lab.errors import UsageError, unknown_name

# Each is a module of `demos` with a `bench` in it.
BUNDLED = ("checkout", "tickets", "extraction", "upvote")
_LOG_SUFFIXES = (".jsonl", ".json", ".ndjson")


def load_bench(target: str, checks: str | None = None) -> Bench:
    """The bench that a TARGET names, as the commands find it.

    target: a bundled bench's name, `file.py:name`, `module:name`, or a conversation log.
    checks: a checks file to add to the bench's own checks.
    """
    bench = found_at(target, _find)
    return bench if checks is None else bench.with_checks(checks)


def is_log(target: str) -> bool:
    path = Path(target)
    if target in BUNDLED or path.suffix == ".py":
        return False
    return path.suffix.lower() in _LOG_SUFFIXES or path.is_file()


def _find(target: str) -> tuple[Bench, str | None]:
    """The bench, and the file that holds it."""
    if target in BUNDLED:
        return import_bench(f"harness_lab.demos.{target}:bench")[0], None
    if is_log(target):
        from harness_lab.adapters.conversation import log_bench

        return log_bench(target), target
    if target.endswith(".py"):
        target += ":bench"
    if ":" not in target:
        error = unknown_name("target", target, BUNDLED)
        raise UsageError(f"{error} (or give file.py:name, module:name or a conversation log)")
    return import_bench(target)
