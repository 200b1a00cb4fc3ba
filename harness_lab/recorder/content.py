"""What an object holds: a record's fields, or the parts of a table, a deque or a plain object."""

import copyreg
import dataclasses
import pickle
import sys
import sysconfig
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from functools import cache
from inspect import isroutine
from pathlib import Path
from types import ModuleType
from typing import Any

# Their arguments are the class and nothing of the object.
_BLANK_MAKERS = (getattr(copyreg, "__newobj__"), getattr(copyreg, "__newobj_ex__"))  # noqa: B009
_UNREADABLE = (Iterator, AsyncIterator, Awaitable, type, ModuleType)


_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_NO_FIELDS = frozenset({int, float, bool, type(None), str, list, tuple})


def fields_of(value: Any) -> Mapping[Any, Any] | None:
    """The named parts of a mapping, dataclass or pydantic model."""
    if type(value) is dict:
        return value
    if type(value) in _NO_FIELDS:
        return None
    if isinstance(value, Mapping):
        return value
    if isinstance(value, type):
        return None
    if hasattr(type(value), "__pydantic_fields_set__"):
        return {**vars(value), **(value.__pydantic_extra__ or {})}
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
    return None


@cache
def is_copied_in_parts(cls: type) -> bool:
    """Records and the user's own classes are. Half a copy of a library's client is a hazard."""
    if hasattr(cls, "__del__"):
        return False
    if dataclasses.is_dataclass(cls) or hasattr(cls, "__pydantic_fields__"):
        return True
    return not _is_standard(cls) and not is_installed(cls)


@cache
def is_installed(cls: type) -> bool:
    """Whether the class comes from a library other than the standard one."""
    source = getattr(sys.modules.get(cls.__module__), "__file__", None) or ""
    # A .pth file or --system-site-packages brings in the libraries of another environment.
    is_in_library = source.startswith(_LIBRARY_FOLDERS) or "site-packages" in Path(source).parts
    return is_in_library and not _is_standard(cls)


def _is_standard(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in sys.stdlib_module_names


def is_table(value: Any) -> bool:
    """Whether it is a DataFrame or a Series of pandas."""
    return hasattr(type(value), "iloc") and hasattr(type(value), "dtypes")


def content_of(value: Any) -> dict[str, Any] | None:
    """Its parts by name, or None where they cannot be read, as of a lock, a client or a stream."""
    if isinstance(value, _UNREADABLE) or isroutine(value):
        return None
    try:
        if is_table(value):
            return _table(value)
        if isinstance(value, deque):
            return {"items": list(value)}
        if isinstance(value, BaseException):
            return {"args": value.args}
        if not is_copied_in_parts(type(value)):  # type: ignore[arg-type]
            # A library's object is data if all of it can be copied. Its client is not.
            pickle.dumps(value, 5)
        return _state(value)
    except Exception:
        return None


def _table(table: Any) -> dict[str, Any]:
    """By position, since labels may repeat."""
    index = table.index.tolist()
    if table.ndim == 1:
        values = table.tolist()
        return {"values": values, "index": index, "name": table.name, "dtype": str(table.dtype)}
    columns: dict[str, Any] = {}
    for position, (label, column) in enumerate(table.items()):
        name = f"{label} #{position}" if str(label) in columns else str(label)
        columns[name] = column.tolist()
    dtypes = list(map(str, table.dtypes))
    return {"columns": columns, "index": index, "labels": table.columns.tolist(), "dtypes": dtypes}


def _state(value: Any) -> dict[str, Any]:
    """What `copy` would carry over, which covers slots and the types written in C."""
    reduced: Any = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return {"name": reduced}
    parts: list[Any] = [*reduced, None, None, None]
    maker, args, state, items, pairs = parts[:5]
    args = args[1:] if maker in _BLANK_MAKERS else args
    content: dict[str, Any] = {}
    if args := [arg for arg in args if not isinstance(arg, type)]:
        content["args"] = args
    halves = state if type(state) is tuple and len(state) == 2 else (state,)
    if all(half is None or isinstance(half, dict) for half in halves):
        for half in halves:
            content.update(half or {})
    else:
        content["state"] = state
    if items or pairs:
        content["items"] = [*(items or ()), *(pairs or ())]
    return content
