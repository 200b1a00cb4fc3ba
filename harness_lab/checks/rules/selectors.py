"""Addresses that may match many parts of a call, such as `output.rows[*].price`.

One starts at `input` or `output`. `[*]` is every item of a list or value of a map, `[keys]` every
key of a map, and `[lines]` every line of a text. JSON held in a string is entered as if it were
not in one.
"""

import re
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

from harness_lab.core.errors import UsageError
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.parts import embedded_json
from harness_lab.core.values.paths import Path, format_path, parse_path

EACH: Hashable = ("*",)
KEYS: Hashable = ("keys",)
LINES: Hashable = ("lines",)
ROOTS = ("input", "output")

Found = tuple[Path, Any]

_WILDCARDS = {"[*]": EACH, "[keys]": KEYS, "[lines]": LINES}
_WRITTEN = {wildcard: text for text, wildcard in _WILDCARDS.items()}
_WILDCARD = re.compile(r"(\[\*\]|\[keys\]|\[lines\])")
_parsed = lru_cache(maxsize=512)(embedded_json)


def opened(value: Any) -> Any:
    """The JSON that a string holds, or else the value. The result is shared: never change it."""
    if type(value) is not str or not value[:16].lstrip().startswith(("{", "[")):
        return value
    inside = _parsed(value)
    return value if inside is None else inside


@lru_cache(maxsize=16384)
def parse_selector(text: str) -> Path:
    segments: list[Hashable] = []
    for piece in _WILDCARD.split(text):
        segments += [_WILDCARDS[piece]] if piece in _WILDCARDS else parse_path(piece)
    if not segments or segments[0] not in ROOTS:
        raise UsageError(f"cannot read the address {text!r}; write it like output.rows[*].price")
    return tuple(segments)


def format_selector(pattern: Path) -> str:
    return "".join(_WRITTEN.get(key) or format_path((key,))[1:] for key in pattern).lstrip(".")


def select(value: Any, pattern: Path, start: Path = ()) -> list[Found]:
    found: list[Found] = [(start, value)]
    for segment in pattern:
        holders, found = found, []
        for path, holder in holders:
            if type(segment) is str and isinstance(holder, dict):
                if segment in holder:
                    found.append(((*path, segment), holder[segment]))
            elif type(holder) is str and type(segment) is str:
                if isinstance(inside := opened(holder), dict) and segment in inside:
                    found.append(((*path, segment), inside[segment]))
            else:
                found += [((*path, key), part) for key, part in _parts(opened(holder), segment)]
    return found


def _parts(holder: Any, segment: Any) -> Any:
    if isinstance(holder, dict):
        if segment is EACH:
            return holder.items()
        if segment is KEYS:
            return zip(holder, holder, strict=True)
        return [(segment, holder[segment])] if segment in holder else ()
    if isinstance(holder, list):
        if segment is EACH:
            return enumerate(holder)
        if type(segment) is int and -len(holder) <= segment < len(holder):
            return [(segment, holder[segment])]
    return enumerate(lines_of(holder)) if segment is LINES and isinstance(holder, str) else ()


def lines_of(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if line]


def objection_to(selector: str, reason: str, **details: Any) -> Objection:
    """An objection to all that a selector matches. With a wildcard, that is no single field."""
    pattern = parse_selector(selector)[1:]
    path = None if any(segment in _WRITTEN for segment in pattern) else pattern
    address = selector.removeprefix("output").removeprefix("input")
    return Objection(f"at ${address}: {reason}", path=path, **details)
