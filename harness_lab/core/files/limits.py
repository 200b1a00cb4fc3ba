"""The limits on size and nesting of what is read."""

from typing import Any

from harness_lab.core.errors import UsageError

DEEPEST = 128
LARGEST_FILE = 1 << 30
LARGEST_CHECKS_FILE = 64 << 20


def refuse_large_size(size: int, file: object, largest: int | None = None) -> None:
    """`size` is in bytes, after unpacking. `largest` is for a kind of file with a lower limit."""
    largest = largest or LARGEST_FILE
    if size > largest:
        raise UsageError(f"{file}: larger than the limit of {largest >> 20} MiB; split it")


def refuse_deep_nesting(value: Any, place: str) -> None:
    level = [value]
    for _ in range(DEEPEST + 1):
        containers = [v for v in level if isinstance(v, dict | list)]
        if not containers:
            return
        level = [part for v in containers for part in (v.values() if isinstance(v, dict) else v)]
    raise UsageError(f"{place}: JSON nested deeper than the limit of {DEEPEST} levels")
