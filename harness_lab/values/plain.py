"""Any value as JSON data."""

import datetime
import enum
import os
import uuid
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from harness_lab.values.parts import fields_of

_DEEPEST = 100
_JSON_LEAVES = frozenset({str, int, float, bool, type(None)})
# Validators refuse subclasses, whose own conversions may not give the plain value.
_AS_BASE: tuple[tuple[type, Callable[[Any], Any]], ...] = (
    (str, str.__str__),
    (int, int.__int__),
    (float, float.__float__),
)


def to_plain(value: Any) -> Any:
    """Records become dicts; an object with no JSON form becomes its type's name in brackets."""
    return _plain(value, ())


def _plain(value: Any, ancestors: tuple[int, ...]) -> Any:
    if isinstance(value, enum.Enum):
        return _plain(value.value, ancestors)
    if type(value) in _JSON_LEAVES:
        return value
    for base, as_base in _AS_BASE:
        if isinstance(value, base):
            return as_base(value)
    if id(value) in ancestors or len(ancestors) >= _DEEPEST:
        return "<nested too deeply>"
    inside = (*ancestors, id(value))
    if isinstance(value, list | tuple):
        return [_plain(item, inside) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((_plain(item, inside) for item in value), key=repr)
    if (fields := fields_of(value)) is not None:
        return {str(key): _plain(part, inside) for key, part in fields.items()}
    if hasattr(type(value), "tolist"):
        return _plain(value.tolist(), inside)
    return _plain_scalar(value)


def _plain_scalar(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, uuid.UUID | os.PathLike | datetime.timedelta):
        return str(value)
    return f"<{type(value).__name__}>"
