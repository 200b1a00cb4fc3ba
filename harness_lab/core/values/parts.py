"""The parts of a value: list them, and rebuild the value with one replaced.

Dicts, lists, tuples, dataclasses, pydantic models and JSON held in a string all have parts.
"""

import copy
import json
from collections.abc import Hashable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from harness_lab.core.values.paths import Path
from harness_lab.recorder.content import fields_of as fields_of

_LEAVES = frozenset({int, float, bool, type(None)})
_DEEPEST = 64
_LONGEST_REMEMBERED = 1 << 14
_LAYOUTS: tuple[dict[str, Any], ...] = ({}, {"separators": (",", ":")}, {"indent": 2})
_JSON_ENCODERS = tuple(
    json.JSONEncoder(default=str, ensure_ascii=ascii_only, **layout)
    for ascii_only in (True, False)
    for layout in _LAYOUTS
)


def embedded_json(value: Any) -> dict[str, Any] | list[Any] | None:
    """The object or array that a string holds, if it holds one."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return None
    try:
        parsed: dict[str, Any] | list[Any] = json.loads(value)
    except (ValueError, RecursionError):
        return None
    return parsed


def _json_in(text: str) -> Any:
    """As `embedded_json`, but shared: never change it. Every operator walks the same texts."""
    return _remembered(text) if len(text) <= _LONGEST_REMEMBERED else embedded_json(text)


_remembered = lru_cache(maxsize=512)(embedded_json)


def dump_like(original: str, value: Any) -> str:
    """Serializes in the layout of `original`, so that spacing gives no change away."""
    return _encoder_like(original).encode(value)


@lru_cache(maxsize=16)
def _encoder_like(original: str) -> json.JSONEncoder:
    parsed = json.loads(original)
    return next((e for e in _JSON_ENCODERS if e.encode(parsed) == original), _JSON_ENCODERS[0])


def children_of(value: Any) -> list[tuple[Hashable, Any]]:
    if type(value) is dict:
        return list(value.items())
    if isinstance(value, str):
        value = _json_in(value)
    if type(value) in _LEAVES:
        return []
    if isinstance(value, (list, tuple)):
        return list(enumerate(value))
    return list((fields_of(value) or {}).items())


def walk(value: Any) -> Iterator[tuple[Path, Any]]:
    """The value and every part of it, outermost first. A cycle is entered once."""
    pending: list[tuple[Path, Any, tuple[int, ...]]] = [((), value, ())]
    for path, part, ancestors in pending:
        yield path, part
        if type(part) not in _LEAVES and len(path) < _DEEPEST and id(part) not in ancestors:
            inside = (*ancestors, id(part))
            for key, child in children_of(part):
                pending.append(((*path, key), child, inside))


def part_at(value: Any, path: Path) -> Any:
    """Raises LookupError where the value has no such part."""
    for key in path:
        value = _child(value, key)[1]
    return value


def replace_part(value: Any, path: Path, new: Any) -> Any:
    """Copies the containers along `path`; `value` is left as it was."""
    if not path:
        return new
    if isinstance(value, str):
        return dump_like(value, replace_part(_json_in(value), path, new))
    key, child = _child(value, path[0])
    return _with_child(value, key, replace_part(child, path[1:], new))


def _child(value: Any, key: Hashable) -> tuple[Any, Any]:
    if isinstance(value, str):
        value = _json_in(value)
    if isinstance(value, (list, tuple)) and isinstance(key, int):
        return key, value[key]
    fields = fields_of(value) or {}
    # A written path cannot tell the key 7 from the key "7".
    found = key if key in fields else str(key)
    if found not in fields:
        raise KeyError(key)
    return found, fields[found]


def _with_child(value: Any, key: Any, child: Any) -> Any:
    if isinstance(value, tuple):
        items = list(value)
        items[key] = child
        return getattr(type(value), "_make", type(value))(items)
    if isinstance(value, (list, dict)):
        changed = copy.copy(value)
        changed[key] = child
        return changed
    if isinstance(value, Mapping):
        return type(value)({**value, key: child})  # type: ignore[call-arg]
    if hasattr(value, "model_copy"):
        return value.model_copy(update={key: child})
    record = copy.copy(value)
    object.__setattr__(record, key, child)
    return record
