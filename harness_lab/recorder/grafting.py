"""Carries a change that was made to a value's plain form over to the value itself."""

import copy
import datetime
import enum
import uuid
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import PurePath
from typing import Any


def grafted(real: Any, before: Any, after: Any) -> Any:
    """A copy of `real` that differs as `after` does from `before`. Other parts are shared."""
    if repr(before) == repr(after):
        return real
    if isinstance(before, dict) and isinstance(after, dict):
        # Nothing of the record is left, so something else stands in its place.
        is_replaced = not isinstance(real, Mapping) and before.keys().isdisjoint(after)
        return after if is_replaced else _record(real, before, after)
    if isinstance(before, list) and isinstance(after, list) and isinstance(real, list | tuple):
        return _like(real, _items(real, before, after))
    return _scalar(real, before, after)


def _items(real: Any, before: list[Any], after: list[Any]) -> list[Any]:
    intact = {repr(plain): item for plain, item in zip(before, real, strict=True)}
    items = []
    for at, plain in enumerate(after):
        if repr(plain) in intact:
            items.append(intact[repr(plain)])
        else:
            items.append(grafted(real[at], before[at], plain) if at < len(real) else plain)
    return items


def _like(real: Any, items: list[Any]) -> Any:
    if hasattr(real, "_fields") and len(items) == len(real):
        return real._make(items)
    return tuple(items) if isinstance(real, tuple) else items


def _record(real: Any, before: dict[str, Any], after: dict[str, Any]) -> Any:
    parts = _parts_of(real, before)
    changed = {
        name: grafted(parts[name], before[name], plain) if name in before else plain
        for name, plain in after.items()
        if name not in before or repr(plain) != repr(before[name])
    }
    lost = before.keys() - after.keys()
    if isinstance(real, Mapping):
        keys = {str(key): key for key in real}
        record = copy.copy(real) if isinstance(real, dict) else dict(real)
        record.update({keys.get(name, name): part for name, part in changed.items()})
        for name in lost:
            del record[keys[name]]
        return record
    if isinstance(real, tuple):
        names = getattr(real, "_fields", map(str, range(len(real))))
        pairs = zip(names, real, strict=True)
        return _like(real, [changed.get(name, part) for name, part in pairs if name not in lost])
    record = copy.copy(real)
    for name, part in changed.items():
        object.__setattr__(record, name, part)
    for name in lost:
        object.__delattr__(record, name)
    return record


def _parts_of(real: Any, names: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(real, Mapping):
        return {str(key): part for key, part in real.items()}
    if isinstance(real, tuple):
        return dict(zip(getattr(real, "_fields", map(str, range(len(real)))), real, strict=True))
    return {name: getattr(real, name) for name in names}


def _scalar(real: Any, before: Any, after: Any) -> Any:
    """A wrong value keeps its type, unless the wrong type is the fault."""
    if type(before) is type(after):
        with suppress(ValueError, ArithmeticError):
            if isinstance(real, enum.Enum | uuid.UUID | PurePath):
                return type(real)(after)
            if isinstance(real, Decimal):
                return Decimal(str(after))
            if isinstance(real, datetime.date | datetime.time):
                return type(real).fromisoformat(after)
            if isinstance(real, bytes):
                return after.encode(errors="replace")
            if isinstance(real, set | frozenset):
                return type(real)(after)
    return after
