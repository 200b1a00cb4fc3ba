"""Stores the values of a trace so that what they repeat is written once.

Each turn of a conversation holds all the turns before it, so a trace written out in full grows
with the square of its length. Here every container and long string is one entry of a table, and a
list or string borrows stretches of an earlier one.

A packed value is a JSON scalar, or `[n]` for entry n. An entry is one of:

    {"map": {key: packed value}}
    {"list": [packed value, or [n, start, stop] for those items of entry n]}
    {"text": [string, or [n, start, stop] for those characters of entry n]}
    {"float": "nan"}
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from harness_lab.core.files.limits import DEEPEST
from harness_lab.core.values.differences import shared_opening
from harness_lab.core.values.growth import added_to
from harness_lab.core.values.plain import to_plain
from harness_lab.recorder.secrets.names import with_credentials_hidden
from harness_lab.recorder.secrets.redacting import REDACTED, is_secret_header, text_redactor

# Shorter text is cheaper to repeat than to refer to.
_SHORT = 32
# Entries refer to entries, so a small file could otherwise unpack to fill the memory.
MOST_PARTS = 10_000_000
MOST_UNPACKED = 1 << 28

_Packed = Any


class Packer:
    """Writes the values of a trace as a table in which nothing repeats.

    It redacts first: a secret that two stretches shared would no longer look like one.
    """

    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []
        self._numbers: dict[Hashable, int] = {}
        # Where three items in a row were last seen: the entry, its items, and the position.
        self._sightings: dict[Hashable, tuple[int, tuple[Hashable, ...], int]] = {}
        self._texts: dict[str, deque[tuple[int, str]]] = defaultdict(lambda: deque(maxlen=4))
        self.redact = text_redactor()
        self._held: dict[int, tuple[Any, _Packed]] = {}
        # The latest list of messages among those, and its entry.
        self._history: tuple[Any, int] = [], 0
        self.met_a_secret = False

    def pack(self, value: Any) -> _Packed:
        return self._pack(to_plain(value))

    def pack_held(self, value: Any, depth: int = 0) -> _Packed:
        """As `pack`, for a value that never changes. A message that calls share is read once."""
        if (known := self._held.get(id(value))) is None:
            known = self._held[id(value)] = value, self._pack_shared_parts(value, depth)
        return known[1]

    def _pack_shared_parts(self, value: Any, depth: int) -> _Packed:
        if type(value) is dict and not depth and _holds_only_lists(value):
            return self._map(value, self.pack_held)
        if type(value) not in (list, tuple) or depth >= 2:
            return self.pack(value)
        before, number = self._history
        new = added_to(before, value) if len(before) > 2 else None
        if not all(type(item) in (dict, list) for item in new or value):
            return self.pack(value)
        items = [self.pack_held(item, depth + 1) for item in new or value]
        if new:
            grown = {"list": [(number, 0, len(before)), *items]}
            packed = self._entry(("grown", number, *items), grown)
        else:
            packed = self._list(items)
        if value and type(value[0]) is dict and "role" in value[0]:
            self._history = value, packed[0]
        return packed

    def _pack(self, value: Any) -> _Packed:
        if isinstance(value, str):
            text = self.redact(str(value))
            self.met_a_secret = self.met_a_secret or REDACTED in text
            return text if len(text) <= _SHORT else self._text(text)
        if isinstance(value, list):
            items = [value[0], REDACTED] if is_secret_header(value) else value
            return self._list(list(map(self._pack, items)))
        if isinstance(value, dict):
            return self._map(value, self._pack)
        if isinstance(value, float) and not math.isfinite(value):
            return self._entry(("float", str(value)), {"float": str(value)})
        return value

    def _entry(self, identity: Hashable, entry: dict[str, Any]) -> _Packed:
        if identity not in self._numbers:
            self._numbers[identity] = len(self.entries)
            self.entries.append(entry)
        return (self._numbers[identity],)

    def _map(self, value: dict[str, Any], pack: Callable[[Any], _Packed]) -> _Packed:
        fields = {
            self.redact(key): pack(part) for key, part in with_credentials_hidden(value).items()
        }
        return self._entry(("map", *fields, *map(_identity, fields.values())), {"map": fields})

    def _text(self, text: str) -> _Packed:
        pieces: list[Any] = [text]
        if text not in self._numbers:
            alike = self._texts[text[:_SHORT]]
            if alike:
                shared, number = max((shared_opening(old, text), n) for n, old in alike)
                pieces = [(number, 0, shared), text[shared:]]
            alike.append((len(self.entries), text))
        return self._entry(text, {"text": pieces})

    def _list(self, items: list[_Packed]) -> _Packed:
        keys = tuple(map(_identity, items))
        pieces: list[Any] = []
        if ("list", keys) not in self._numbers:
            at = 0
            while at < len(items):
                number, start, length = self._stretch(keys, at)
                pieces.append((number, start, start + length) if length > 2 else items[at])
                at += length if length > 2 else 1
            for position in range(len(keys) - 2):
                self._sightings[keys[position : position + 3]] = len(self.entries), keys, position
        return self._entry(("list", keys), {"list": pieces})

    def _stretch(self, keys: tuple[Hashable, ...], at: int) -> tuple[int, int, int]:
        """An earlier list that has the items from `at` on: its entry, where, and how many."""
        number, earlier, start = self._sightings.get(keys[at : at + 3], (0, (), 0))
        length, most = 0, min(len(earlier) - start, len(keys) - at)
        while length < most and earlier[start + length] == keys[at + length]:
            length += 1
        return number, start, length


def _holds_only_lists(value: dict[Any, Any]) -> bool:
    return all(type(key) is str and type(part) is list for key, part in value.items())


def _identity(packed: _Packed) -> Hashable:
    return type(packed).__name__, packed  # 1, 1.0 and True are equal as keys.


class _Unpacked(NamedTuple):
    value: Any
    parts: int = 1
    depth: int = 0
    items: list["_Unpacked"] | None = None


class Unpacker:
    """Raises ValueError, TypeError or LookupError for a table that no `Packer` wrote."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries: list[_Unpacked] = []
        self._budget = MOST_UNPACKED
        for entry in entries:
            ((kind, content),) = entry.items()
            self._entries.append(self._unpack_entry(kind, content))

    def unpack(self, packed: _Packed) -> Any:
        return self._look_up(packed).value

    def _look_up(self, packed: _Packed) -> _Unpacked:
        if not isinstance(packed, list | tuple):
            return _Unpacked(packed)
        (number,) = packed
        return self._entries[number]

    def _unpack_entry(self, kind: str, content: Any) -> _Unpacked:
        if kind == "float":
            return _Unpacked(float(content))
        if kind == "text":
            texts = (p if isinstance(p, str) else self._borrowed(p, 1) for p in content)
            return _Unpacked("".join(texts))
        if kind == "map":
            parts = list(map(self._look_up, content.values()))
            return _holding(dict(zip(content, (p.value for p in parts), strict=True)), parts)
        if kind != "list":
            raise ValueError(f"unknown kind of value {kind!r}")
        items: list[_Unpacked] = []
        for piece in content:
            is_stretch = isinstance(piece, list | tuple) and len(piece) == 3
            items += self._borrowed(piece, 16) if is_stretch else [self._look_up(piece)]
        return _holding([item.value for item in items], items)._replace(items=items)

    def _borrowed(self, stretch: list[int], bytes_each: int) -> Any:
        number, start, stop = stretch
        entry = self._entries[number]
        borrowed = (entry.value if entry.items is None else entry.items)[start:stop]
        self._budget -= len(borrowed) * bytes_each
        if self._budget < 0:
            raise ValueError(f"it unpacks to more than the limit of {MOST_UNPACKED >> 20} MiB")
        return borrowed


def _holding(container: Any, parts: list[_Unpacked]) -> _Unpacked:
    count = 1 + sum(part.parts for part in parts)
    depth = 1 + max((part.depth for part in parts), default=0)
    if count > MOST_PARTS:
        raise ValueError(f"a value has more than the limit of {MOST_PARTS:,} parts")
    if depth > DEEPEST:
        raise ValueError(f"a value is nested deeper than the limit of {DEEPEST} levels")
    return _Unpacked(container, count, depth)
