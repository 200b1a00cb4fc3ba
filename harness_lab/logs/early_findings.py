"""Migrates the findings of release 0.1.0, which stored their details only inside a sentence.

The patterns describe what that release wrote, and so never follow today's wording.
"""

import re
from typing import Any

_CHECK = re.compile(r"(contract|relation|run check) ([^:]+):")
_FIELD = re.compile(
    r'\bat (\$(?:\.\w+|\[-?\d+\]|\["(?:[^"\\]|\\["\\nrtbf]|\\u[0-9a-f]{4})*"\])*)(?::| |$) ?(.*)'
)
_REPLAYED = re.compile(r"recorded (?P<actual>.*), (?P<rule>reference|re-run) (?P<expected>.*)")


def details_in(message: str) -> dict[str, Any]:
    """The fields of a `Finding` that such a sentence holds."""
    details: dict[str, Any] = {}
    if check := _CHECK.match(message):
        details |= {"check": check[2], "rule": check[2], "whole_run": check[1] == "run check"}
    if field := _FIELD.search(message):
        details["field"] = field[1]
        if replayed := _REPLAYED.fullmatch(field[2]):
            details |= replayed.groupdict()
    return details
