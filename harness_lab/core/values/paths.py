"""The written form of an address inside a value, such as `$.rows[0].price`."""

import json
import re
from collections.abc import Hashable
from functools import lru_cache

from harness_lab.core.errors import UsageError

Path = tuple[Hashable, ...]

_SEGMENT = re.compile(r'\[(-?\d+)\]|\[("(?:[^"\\]|\\.)*")\]|(?:^|[./])([^./\[\]]+)')


@lru_cache(maxsize=1024)
def format_path(path: Path) -> str:
    return "$" + "".join(map(_format_segment, path))


def _format_segment(key: Hashable) -> str:
    if isinstance(key, int):
        return f"[{key}]"
    name = str(key)
    return f".{name}" if name.isidentifier() else f"[{json.dumps(name)}]"


@lru_cache(maxsize=1024)
def parse_path(text: str) -> Path:
    """Reads `$.rows[0].price`, `rows.0.price` and `/rows/0/price` alike."""
    rest = text.strip().removeprefix("$")
    segments: list[Hashable] = []
    position = 0
    while position < len(rest):
        match = _SEGMENT.match(rest, position)
        if match is None:
            raise UsageError(f"cannot read the path {text!r}; write it like $.rows[0].price")
        index, quoted, name = match.groups()
        if quoted:
            segments.append(json.loads(quoted))
        else:
            segments.append(int(index or name) if index or name.isdecimal() else name)
        position = match.end()
    return tuple(segments)
