"""Reads YAML that a program wrote, and tells it from prose that happens to parse."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_START = re.compile(r"\s*+(?:---\s*\n)?(?:-\s|[^\s#\[{<][^\n]{0,120}?:(?:\s|$))")
_FIELD = re.compile(r"[a-z_][\w-]*|[A-Z][a-z]+[A-Z]\w*")
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})")
_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+]?[0-9]+)?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WORDS_IN_A_NAME = 3


def parse_yaml(text: str, deepest: int) -> dict[str, Any] | list[Any] | None:
    """The JSON data in one block-style document. Tags are ignored, and dates stay text."""
    if not _START.match(text) or ("\n" not in text.strip() and text.count(" ") > _WORDS_IN_A_NAME):
        return None
    # Built from events: the loader's own recursion is in C, where depth is a crash.
    events = yaml.parse(text, _LOADER)
    try:
        next(events), next(events)
        data = _Builder(events, most_parts=4 * len(text)).build(next(events), deepest)
        next(events)
        alone = isinstance(next(events), yaml.StreamEndEvent)
    except (yaml.YAMLError, ValueError, KeyError, StopIteration):
        return None
    return data if alone and _is_data(data) else None


class _Builder:
    """An alias counts as all that it stands for, so a few lines cannot stand for millions."""

    def __init__(self, events: Iterator[Any], most_parts: int) -> None:
        self._events = events
        self._parts_left = most_parts
        self._anchored: dict[str, Any] = {}

    def build(self, event: Any, levels_left: int) -> Any:
        self._spend(levels_left)
        data: Any
        if isinstance(event, yaml.AliasEvent):
            return self._copy(self._anchored[str(event.anchor)], levels_left)
        if isinstance(event, yaml.ScalarEvent):
            data = event.value if event.style else _plain_scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            data = [self.build(item, levels_left - 1) for item in self._until_the_end()]
        else:
            data = {}
            for key in self._until_the_end():
                if not isinstance(key, yaml.ScalarEvent) or key.value in data:
                    raise ValueError("not the keys of a record")
                data[key.value] = self.build(next(self._events), levels_left - 1)
        if event.anchor:
            self._anchored[event.anchor] = data
        return data

    def _until_the_end(self) -> Iterator[Any]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event

    def _copy(self, data: Any, levels_left: int) -> Any:
        self._spend(levels_left)
        if isinstance(data, dict):
            return {key: self._copy(part, levels_left - 1) for key, part in data.items()}
        if isinstance(data, list):
            return [self._copy(part, levels_left - 1) for part in data]
        return data

    def _spend(self, levels_left: int) -> None:
        self._parts_left -= 1
        if self._parts_left < 0 or levels_left < 0:
            raise ValueError("too large or too deep")


def _plain_scalar(text: str) -> Any:
    """As JSON would read it. YAML 1.1 makes a number of `10:30`, and false of `NO`."""
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text, text)


def _is_data(data: Any) -> bool:
    """Somewhere it has fields as programs name them, or it is a list of names or numbers."""
    if isinstance(data, list) and all(_is_name(item) for item in data):
        return True
    return _has_fields(data)


def _is_name(item: Any) -> bool:
    if isinstance(item, str):
        return len(item.split()) <= _WORDS_IN_A_NAME and not item.endswith((".", "!", "?"))
    return isinstance(item, int | float)


def _has_fields(data: Any) -> bool:
    if isinstance(data, list):
        return any(map(_has_fields, data))
    if not isinstance(data, dict):
        return False
    fields = [part for key, part in data.items() if _FIELD.fullmatch(key)]
    # One line such as `error: not found` is a message.
    enough = len(fields) > 1 or any(not isinstance(part, str | None) for part in fields)
    return (enough and 2 * len(fields) > len(data)) or any(map(_has_fields, data.values()))
