"""Stores once what requests repeat: each message, each tool, each long text.

A part is a line of its own. A list names its items, after the earlier list that it extends.
"""

import marshal
from collections.abc import Callable
from typing import Any

Line = dict[str, Any]

# The keys of an event that hold a program's values. `KEY_parts` names those that are parts.
PACKED_KEYS = ("request", "args", "result")
# These hold nothing of the program's, so they are not searched for secrets.
_OUR_OWN = ("event", "id", "process", "began", "ended", "task", "parent", "after")
_SMALLEST_PART = 200
# Past this, parts are forgotten and written again, so that memory stays flat.
_MOST_KNOWN = 20_000


class Packer:
    """Turns an event into lines. `new_id` names each part, and `clean` takes out its secrets."""

    def __init__(self, new_id: Callable[[], str], clean: Callable[[Any], Any]) -> None:
        self._new_id, self._clean = new_id, clean
        self._known: dict[int, str] = {}

    def forget(self) -> None:
        self._known.clear()

    def lines_for(self, event: Line) -> list[Line]:
        """The parts that are new, and then the event."""
        if len(self._known) > _MOST_KNOWN:
            self.forget()
        lines: list[Line] = []
        packed, references = dict(event), {}
        for key in PACKED_KEYS:
            if isinstance(fields := event.get(key), dict):
                ids = {name: self._part_for(value, lines) for name, value in fields.items()}
                packed[key] = {name: None if ids[name] else fields[name] for name in fields}
                if any(ids.values()):
                    references[f"{key}_parts"] = {name: id for name, id in ids.items() if id}
        own = {key: packed.pop(key) for key in _OUR_OWN if key in packed}
        return [*lines, {**own, **self._clean(packed), **references}]

    def _part_for(self, value: Any, lines: list[Line]) -> str | None:
        if type(value) is list and value and type(value[0]) is dict:
            return self._list(value, lines)
        if type(value) is str and len(value) >= _SMALLEST_PART:
            if hash(value) not in self._known:
                self._add({hash(value): value}, lines)
            return self._known[hash(value)]
        return None

    def _add(self, values: dict[int, Any], lines: list[Line]) -> None:
        """They are cleaned together, since a secret in one may stand unmarked in another."""
        for key, (value,) in zip(values, self._clean([[v] for v in values.values()]), strict=True):
            self._known[key] = self._new_id()
            lines.append({"part": self._known[key], "value": value})

    def _list(self, items: list[Any], lines: list[Line]) -> str:
        # Version 2 writes equal values alike, whichever objects they share.
        keys = [hash(marshal.dumps(item, 2)) for item in items]
        so_far, longest, shared = 0, None, 0
        for length, key in enumerate(keys, 1):
            so_far = hash((so_far, key))
            if so_far in self._known:
                longest, shared = self._known[so_far], length
        if longest is not None and shared == len(items):
            return longest
        new = {key: item for key, item in zip(keys, items, strict=True) if key not in self._known}
        self._add(new, lines)
        ids = [self._known[key] for key in keys[shared:]]
        id = self._known[so_far] = self._new_id()
        lines.append({"part": id, **({"extends": longest} if longest else {}), "items": ids})
        return id
