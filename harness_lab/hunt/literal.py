"""Writes a value as a Python expression. Text is only ever written by `repr`, so it stays text."""

import dataclasses
import datetime
import math
import sys
from collections.abc import Iterable, Mapping
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from keyword import iskeyword
from pathlib import PurePath
from typing import Any
from uuid import UUID

from harness_lab.chat.tasks import LoggedCase
from harness_lab.values.parts import fields_of
from harness_lab.values.secret_names import credentials_in
from harness_lab.values.secrets import is_secret_header, without_secrets

_BUILT_FROM_TEXT = (Decimal, Fraction, UUID, PurePath)
_ISO_FORMAT = (datetime.date, datetime.time, datetime.datetime)


class Unwritable(Exception):
    """The value holds a secret, or an object that no expression rebuilds."""


def literal_of(value: Any) -> str:
    """The expression may call `importlib.import_module` by its bare name."""
    try:
        return _of(value)
    except RecursionError:
        raise Unwritable("it is nested too deeply") from None


def _of(value: Any) -> str:
    kind = type(value)
    if kind in (str, bytes):
        return _text(value)
    if kind is float and not math.isfinite(value):
        return f"float({quoted(str(value))})"
    if value is None or kind in (bool, int, float):
        return repr(value)
    if kind in (list, tuple) and is_secret_header(value):
        raise Unwritable("it holds a secret")
    if kind in (list, LoggedCase):
        return f"[{_items(value)}]"
    if kind is tuple:
        return f"({_items(value)}{',' * (len(value) == 1)})"
    if kind in (set, frozenset):
        return f"{kind.__name__}([{', '.join(sorted(map(_of, value)))}])"
    if kind is dict:
        _refuse_credentials(value)
        return "{" + ", ".join(f"{_of(k)}: {_of(v)}" for k, v in value.items()) + "}"
    return _class(kind) + _construction(value)


def _construction(value: Any) -> str:
    if isinstance(value, Enum):
        return f"({_of(value.value)})"
    if isinstance(value, _BUILT_FROM_TEXT):
        return f"({_text(str(value))})"
    if type(value) in _ISO_FORMAT and getattr(value, "tzinfo", None) in (None, datetime.UTC):
        return f".fromisoformat({quoted(value.isoformat())})"
    if isinstance(value, datetime.timedelta):
        return f"({value.days}, {value.seconds}, {value.microseconds})"
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return f"({_keywords(value._asdict())})"
    if dataclasses.is_dataclass(value):
        given = [field.name for field in dataclasses.fields(value) if field.init]
        return f"({_keywords({name: getattr(value, name) for name in given})})"
    if hasattr(value, "model_construct"):
        # Validators have had their turn; a second one could change the value again.
        return f".model_construct({_keywords(fields_of(value) or {})})"
    raise Unwritable(f"no expression rebuilds a {type(value).__name__}")


def _items(items: Iterable[Any]) -> str:
    return ", ".join(map(_of, items))


def _keywords(fields: Mapping[str, Any]) -> str:
    if not all(map(_is_name, fields)):
        return f"**{_of(dict(fields))}"
    _refuse_credentials(fields)
    return ", ".join(f"{name}={_of(part)}" for name, part in fields.items())


def _class(kind: type) -> str:
    found: Any = sys.modules.get(kind.__module__)
    for name in kind.__qualname__.split("."):
        found = getattr(found, name, None)
    if found is not kind or kind.__module__ == "__main__":
        raise Unwritable(f"the class {kind.__name__} cannot be imported")
    return f"import_module({quoted(kind.__module__)}).{kind.__qualname__}"


def _is_name(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not iskeyword(name)


def _text(text: str | bytes) -> str:
    readable = text if isinstance(text, str) else text.decode("latin-1")
    if without_secrets(readable) != readable:
        raise Unwritable("it holds a secret")
    return quoted(text) if isinstance(text, str) else repr(text)


def quoted(text: str) -> str:
    """In double quotes where that needs no escape, as formatters write it."""
    return repr(text) if "'" in text or '"' in text else f'"{repr(text)[1:-1]}"'


def _refuse_credentials(fields: Mapping[Any, Any]) -> None:
    if credentials_in(dict(fields)):
        raise Unwritable("it holds a secret")
