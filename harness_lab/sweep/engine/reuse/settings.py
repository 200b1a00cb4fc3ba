"""Finds the values that a function can reach: its helpers, their globals, a client's settings."""

import hashlib
import inspect
import logging
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from harness_lab.recorder.effects.stack import is_users

_PLAIN = (str, bytes, Number, Enum, PurePath, re.Pattern, type(None))
_MACHINERY = (logging.Logger, threading.Thread)
# A library's object keeps its settings near the top, and its connections below.
_LIBRARY_LEVELS = 3
_DEEPEST = 60

Found = Iterator[tuple[str, Any]]


def settings_of(roots: Iterable[Any]) -> Found:
    """Each plain value, with a path that is the same in another process."""
    walk = _Walk()
    for number, root in enumerate(roots):
        yield from walk.within(root, f"of function {number}", 0, 0)


class _Walk:
    def __init__(self) -> None:
        # It holds the values too, so that no id is used again.
        self._visited: dict[int, Any] = {}

    def within(self, value: Any, path: str, depth: int, in_library: int) -> Found:
        if issubclass(type(value), _PLAIN):
            yield path, value
            return
        if id(value) in self._visited or depth > _DEEPEST:
            return
        self._visited[id(value)] = value
        if issubclass(type(value), list | tuple | set | frozenset):
            # As one value, since to add an item changes the places of others.
            items = [[v for _, v in self.within(i, "", depth + 1, in_library)] for i in list(value)]
            is_ordered = isinstance(value, list | tuple)
            yield path, items if is_ordered else sorted(map(ascii, items))
            return
        if type(value) is FunctionType and is_users(value.__code__.co_filename):
            path, in_library = f"{path}>{value.__name__}", 0
        elif not isinstance(value, dict) and not _is_users_or_ours(value):
            in_library += 1
        for name, part in _parts(value, in_library):
            yield from self.within(part, f"{path}.{name}", depth + 1, in_library)


def _parts(value: Any, in_library: int) -> Found:
    kind = type(value)
    if issubclass(kind, dict):
        pairs = list(dict.items(value))
        # A key may be a user's data, and paths are stored.
        names = [
            hashlib.sha256(ascii(key).encode()).hexdigest()[:8]
            if isinstance(key, _PLAIN)
            else str(position)
            for position, (key, _) in enumerate(pairs)
        ]
        yield "keys", " ".join(names)
        yield from zip(names, (part for _, part in pairs), strict=True)
    elif kind is FunctionType:
        yield from _parts_of_function(value)
    elif kind is MethodType:
        yield from (("function", value.__func__), ("self", value.__self__))
    elif kind is partial:
        yield from (("function", value.func), ("args", value.args), ("keywords", value.keywords))
    elif issubclass(kind, staticmethod | classmethod | property):
        yield "function", value.fget if isinstance(value, property) else value.__func__
    elif issubclass(kind, type):
        yield "name", value.__qualname__
        for base in filter(_is_in_users_module, value.__mro__):
            yield from ((f"{base.__name__}.{k}", v) for k, v in _attributes(base))
    elif issubclass(kind, ModuleType):
        yield from _attributes(value) if _is_users_module(value) else ()
    elif not issubclass(kind, _MACHINERY) and in_library <= _LIBRARY_LEVELS:
        yield "class", kind
        is_ours = kind.__module__.startswith("harness_lab.")
        for name, part in _attributes(value):
            # Our private tables remember what earlier runs worked out.
            is_internal = in_library or (is_ours and isinstance(part, dict))
            if not (is_internal and name.startswith("_")) or name == "__wrapped__":
                yield name, part
        # The SDKs' clients keep this one behind a property.
        if in_library and inspect.getattr_static(value, "base_url", None) is not None:
            with suppress(Exception):
                yield "base_url", str(value.base_url)


def _parts_of_function(function: FunctionType) -> Found:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            yield name, cell.cell_contents
    if not is_users(code.co_filename):
        return
    yield "defaults", (function.__defaults__, function.__kwdefaults__)
    codes = list(with_inner(code))
    constants = [[c for c in each.co_consts if not isinstance(c, CodeType)] for each in codes]
    yield "code", [[each.co_code for each in codes], [each.co_names for each in codes], constants]
    names = sorted({name for each in codes for name in each.co_names})
    yield from _named(function.__globals__, names, "", {id(function.__globals__)})


def _named(namespace: dict[str, Any], names: list[str], prefix: str, seen: set[int]) -> Found:
    """Of a module, only what the code names: a script's globals hold its results too."""
    for name in names:
        if name not in namespace:
            continue
        if not issubclass(type(part := namespace[name]), ModuleType):
            yield prefix + name, part
        elif _is_users_module(part) and id(vars(part)) not in seen:
            yield from _named(vars(part), names, f"{prefix}{name}.", {*seen, id(vars(part))})


def with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for part in code.co_consts:
        if isinstance(part, CodeType):
            yield from with_inner(part)


def _attributes(value: Any) -> Found:
    """Read without running the object's own code."""
    held: dict[str, Any] = {}
    with suppress(AttributeError):
        held |= (
            vars(value) if isinstance(value, type) else object.__getattribute__(value, "__dict__")
        )
    for base in type(value).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            with suppress(AttributeError):
                held |= {name: slot.__get__(value)} if type(slot) is MemberDescriptorType else {}
    for name, part in held.items():
        if not str(name).startswith("__") or name in ("__wrapped__", "__call__", "__init__"):
            yield str(name), part


def _is_users_module(module: Any) -> bool:
    file = vars(module).get("__file__")
    return is_users(file) if isinstance(file, str) else vars(module).get("__name__") == "__main__"


def _is_in_users_module(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return module is None or _is_users_module(module)


def _is_users_or_ours(value: Any) -> bool:
    kind = value if isinstance(value, type) else type(value)
    is_wrapper = kind in (FunctionType, MethodType, partial)
    return is_wrapper or kind.__module__.startswith("harness_lab.") or _is_in_users_module(kind)
