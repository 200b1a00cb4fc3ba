"""Any value as plain data, and back, with nothing lost.

Rebuilding fills in fields, and calls no constructor. `plain.py` has the form for display.
"""

import dataclasses
import datetime
import enum
import importlib
import sys
import uuid
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from pathlib import Path
from types import SimpleNamespace
from typing import Any

_LEAVES = (str, int, float, bool, type(None))
_PYDANTIC_STATE = (
    "__dict__",
    "__pydantic_extra__",
    "__pydantic_fields_set__",
    "__pydantic_private__",
)
# A kind's name, with the way from what is stored to the value.
_READERS: dict[str, Any] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "pairs": dict,
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "fraction": Fraction,
    "path": Path,
    "time": datetime.time.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "timedelta": lambda parts: datetime.timedelta(*parts),
    "uuid": uuid.UUID,
    "namespace": lambda fields: SimpleNamespace(**fields),
}


class NotPlain(ValueError):
    """The value holds something that cannot be stored as data and rebuilt."""


def to_data(value: Any) -> Any:
    """JSON data. Every object in it has one key, which names its kind."""
    kind = type(value)
    if kind in _LEAVES:
        return value
    if kind is list:
        return list(map(to_data, value))
    if kind is dict and all(type(key) is str for key in value):
        return {"dict": {key: to_data(part) for key, part in value.items()}}
    if kind is dict:
        return {"pairs": to_data(list(map(list, value.items())))}
    if kind in (tuple, set, frozenset):
        return {kind.__name__: to_data(list(value) if kind is tuple else sorted(value, key=repr))}
    if kind is bytes:
        return {"bytes": value.hex()}
    if isinstance(value, Path):
        return {"path": str(value)}
    if kind in (datetime.datetime, datetime.time) and not _has_fixed_offset(value):
        raise NotPlain("its time zone would be lost")
    if kind in (Decimal, Fraction, datetime.datetime, datetime.date, datetime.time, uuid.UUID):
        return {kind.__name__.lower(): str(value)}
    if kind is datetime.timedelta:
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    if kind is SimpleNamespace:
        return {"namespace": to_data(vars(value))}
    name = f"{kind.__module__}:{kind.__qualname__}"
    if class_named(name) is not kind:
        raise NotPlain(f"{kind.__name__} cannot be found by its name")
    return {"record": [name, to_data(_state_of(value))]}


def _has_fixed_offset(moment: Any) -> bool:
    return moment.tzinfo is None or moment.tzinfo.utcoffset(None) is not None


def from_data(data: Any) -> Any:
    """The value that `to_data` was given."""
    if isinstance(data, list):
        return list(map(from_data, data))
    if not isinstance(data, dict):
        return data
    ((kind, content),) = data.items()
    if kind == "dict":
        return {key: from_data(part) for key, part in content.items()}
    if kind == "record":
        return _rebuilt(class_named(content[0]), from_data(content[1]))
    return _READERS[kind](from_data(content))


def class_named(name: str) -> Any:
    module, _, path = name.partition(":")
    package, *inner = module.split(".")
    # An SDK loads its types at its first call, which a kept reply replaces.
    is_lazy = package in sys.modules and "types" in inner and "__main__" not in inner
    try:
        home = importlib.import_module(module) if is_lazy else sys.modules[module]
        found: Any = reduce(lambda owner, part: vars(owner)[part], path.split("."), home)
    except (ImportError, KeyError, TypeError):
        raise NotPlain(f"{path} cannot be found by its name") from None
    if not (isinstance(found, type) and _is_record(found)) or hasattr(found, "__del__"):
        raise NotPlain(f"{path} is no dataclass or pydantic model")
    return found


def _is_record(kind: type) -> bool:
    if issubclass(kind, dict):
        # An adapter's view of a message.
        return kind.__module__.startswith("harness_lab.")
    if issubclass(kind, tuple):
        return hasattr(kind, "_fields")
    is_model = hasattr(kind, "__pydantic_fields_set__")
    return is_model or dataclasses.is_dataclass(kind) or issubclass(kind, enum.Enum)


def _state_of(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, dict):
        return [dict(value), vars(value)]
    if isinstance(value, tuple):
        return list(value)
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {**fields, **getattr(value, "__dict__", {})}
    return {name: getattr(value, name, None) for name in _PYDANTIC_STATE}


def _rebuilt(kind: Any, state: Any) -> Any:
    if issubclass(kind, enum.Enum):
        return kind[state]
    if issubclass(kind, tuple):
        return tuple.__new__(kind, state)
    if issubclass(kind, dict):
        view = dict.__new__(kind)
        view.update(state[0])
        vars(view).update(state[1])
        return view
    is_dataclass = dataclasses.is_dataclass(kind)
    needed = [f.name for f in dataclasses.fields(kind)] if is_dataclass else kind.model_fields
    if is_dataclass and not set(needed) <= state.keys():
        raise NotPlain(f"{kind.__name__} has gained a field")
    if not is_dataclass and any(
        name not in state["__dict__"] and name not in state["__pydantic_fields_set__"]
        for name in needed
    ):
        raise NotPlain(f"{kind.__name__} has gained a field")
    record = object.__new__(kind)
    for name, part in state.items():
        if is_dataclass or name in _PYDANTIC_STATE:
            object.__setattr__(record, name, part)
    return record
