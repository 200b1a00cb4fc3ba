"""The limit on nesting that logs and checks files share."""

from typing import Any

from harness_lab.errors import UsageError

DEEPEST = 128


def refuse_deep_nesting(value: Any, place: str) -> None:
    level = [value]
    for _ in range(DEEPEST + 1):
        containers = [v for v in level if isinstance(v, dict | list)]
        if not containers:
            return
        level = [part for v in containers for part in (v.values() if isinstance(v, dict) else v)]
    raise UsageError(f"{place}: JSON nested deeper than the limit of {DEEPEST} levels")
