"""Any value as JSON data, for display. `core/values/codec.py` has the form that loses nothing."""

import datetime
import enum
import os
import uuid
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any

from .content import content_of, fields_of, is_installed, is_table

# The key under which an object that is stored by content has the name of its type.
TYPE_KEY = "__type__"


def unknown(value: Any) -> str:
    """What stands in JSON data for a value that cannot be read."""
    return f"<unknown {type(value).__name__}>"


_DEEPEST = 100
_TOO_DEEP = "<nested too deeply>"
# Objects that refer to each other can be reached along more paths than could ever be written.
_MOST_REVISITS = 10_000
# A framework's result reaches its agents, their models and their clients. A library's object
# may hold this many further objects of libraries. Counting itself, they nest this deep.
_MOST_LIBRARY_OBJECTS = 1000
_DEEPEST_IN_LIBRARY = 3
_JSON_LEAVES = frozenset({str, int, float, bool, type(None)})
# Validators refuse subclasses, whose own conversions may not give the plain value.
_AS_BASE: tuple[tuple[type, Callable[[Any], Any]], ...] = (
    (str, str.__str__),
    (int, int.__int__),
    (float, float.__float__),
)


def to_plain(value: Any) -> Any:
    """Records become dicts, and so do other objects, with their type."""
    return value if type(value) in _JSON_LEAVES else _ByContent().plain(value, ())


def to_outline(value: Any) -> Any:
    """As `to_plain`, but an object with no JSON form becomes its type's name in brackets.

    Checks files, journals and released operators rest on this form.
    """
    return value if type(value) in _JSON_LEAVES else _Outline().plain(value, ())


def is_flat_json(record: dict[Any, Any]) -> bool:
    """Whether it has only texts, numbers and nulls under texts, and so is its own plain form."""
    if TYPE_KEY in record or not _JSON_LEAVES.issuperset(map(type, record.values())):
        return False
    return all(type(key) is str for key in record)


class _Outline:
    def plain(self, value: Any, ancestors: tuple[int, ...]) -> Any:
        if type(value) in _JSON_LEAVES:
            return value
        if type(value) not in (dict, list):
            if isinstance(value, enum.Enum):
                return self.plain(value.value, ancestors)
            for base, as_base in _AS_BASE:
                if isinstance(value, base):
                    return as_base(value)
        if id(value) in ancestors:
            return _TOO_DEEP
        if len(ancestors) >= _DEEPEST:
            return self.too_deep(value)
        inside = (*ancestors, id(value))
        if type(value) is dict:
            return self.record(value, inside)
        if isinstance(value, (list, tuple)):
            return [v if type(v) in _JSON_LEAVES else self.plain(v, inside) for v in value]
        if isinstance(value, set | frozenset):
            return sorted((self.plain(item, inside) for item in value), key=repr)
        if (fields := fields_of(value)) is not None:
            return self.record(fields, inside)
        scalar = _plain_scalar(value)
        return self.other(value, inside) if scalar is None else scalar

    def too_deep(self, value: Any) -> str:
        return _TOO_DEEP

    def record(self, fields: Mapping[Any, Any], inside: tuple[int, ...]) -> Any:
        if TYPE_KEY in fields:
            # It came from a stored trace, and must look as the live object does.
            kind = fields[TYPE_KEY]
            return fields.get("values") if kind == "Series" else f"<{kind}>"
        return self.fields(fields, inside)

    def fields(self, fields: Mapping[Any, Any], inside: tuple[int, ...]) -> dict[str, Any]:
        return {
            str(key): part if type(part) in _JSON_LEAVES else self.plain(part, inside)
            for key, part in fields.items()
        }

    def other(self, value: Any, inside: tuple[int, ...]) -> Any:
        if hasattr(type(value), "tolist"):
            return self.plain(value.tolist(), inside)
        return f"<{type(value).__name__}>"


class _ByContent(_Outline):
    def __init__(self) -> None:
        # Holding the objects keeps their ids in use.
        self._seen: dict[int, Any] = {}
        self._revisits = 0
        self._library_depth = self._library_objects = 0

    def plain(self, value: Any, ancestors: tuple[int, ...]) -> Any:
        if type(value) in _JSON_LEAVES:
            return value
        if type(value) in (dict, list) or not _may_be_machinery(type(value)):  # type: ignore[arg-type]
            return super().plain(value, ancestors)
        self._library_objects = self._library_objects + 1 if self._library_depth else 0
        is_spent = self._library_objects > _MOST_LIBRARY_OBJECTS
        if is_spent or self._library_depth >= _DEEPEST_IN_LIBRARY:
            return unknown(value)
        self._library_depth += 1
        try:
            return super().plain(value, ancestors)
        finally:
            self._library_depth -= 1

    def too_deep(self, value: Any) -> str:
        return unknown(value)

    def record(self, fields: Mapping[Any, Any], inside: tuple[int, ...]) -> Any:
        return self.fields(fields, inside)

    def other(self, value: Any, inside: tuple[int, ...]) -> Any:
        if hasattr(type(value), "tolist") and not is_table(value):
            return self.plain(value.tolist(), inside)
        if id(value) in self._seen:
            self._revisits += 1
            if self._revisits > _MOST_REVISITS:
                return unknown(value)
        self._seen[id(value)] = value
        if (content := content_of(value)) is None:
            return unknown(value)
        return {TYPE_KEY: type(value).__name__, **self.record(content, inside)}


@cache
def _may_be_machinery(cls: type) -> bool:
    """A library's pydantic models, containers, arrays and scalars are data."""
    is_data = hasattr(cls, "__pydantic_fields_set__") or hasattr(cls, "tolist")
    is_data = is_data or issubclass(cls, Mapping | list | tuple | str | enum.Enum | datetime.date)
    return is_installed(cls) and not is_data


def _plain_scalar(value: Any) -> Any:
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, uuid.UUID | os.PathLike | datetime.timedelta):
        return str(value)
    return None
