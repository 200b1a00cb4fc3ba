"""What an object holds when it is not a record or a list: a table, a deque, a plain object."""

import copyreg
import pickle
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Iterator
from inspect import isroutine
from types import ModuleType
from typing import Any

from harness_lab.core.values.snapshot import is_copied_in_parts

# Their arguments are the class and nothing of the object.
_BLANK_MAKERS = (getattr(copyreg, "__newobj__"), getattr(copyreg, "__newobj_ex__"))  # noqa: B009
_UNREADABLE = (Iterator, AsyncIterator, Awaitable, type, ModuleType)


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
