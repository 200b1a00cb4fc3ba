"""Writes a value as a Python expression. Text is only ever written by `repr`, so it stays text."""

import dataclasses
import enum
import math
from collections.abc import Iterable, Mapping
from keyword import iskeyword
from typing import Any

from harness_lab.chat.tasks import LoggedCase
from harness_lab.core.values.codec import NotPlain, class_named, from_data, to_data
from harness_lab.core.values.parts import fields_of
from harness_lab.core.values.plain import to_plain
from harness_lab.recorder.secrets.redacting import REDACTED
from harness_lab.recorder.secrets.scrubbing import json_scrubber

# For each kind of the codec's that is made from a text, what makes it.
_MAKERS = {
    "decimal": ("decimal", "Decimal"),
    "fraction": ("fractions", "Fraction"),
    "path": ("pathlib", "Path"),
    "uuid": ("uuid", "UUID"),
    **{kind: ("datetime", f"{kind}.fromisoformat") for kind in ("date", "time", "datetime")},
}


class Unwritable(Exception):
    """The value holds a secret, or an object that no expression rebuilds."""


def literal_of(value: Any) -> str:
    """The expression may call `importlib.import_module` by its bare name."""
    try:
        data = to_data(list(value) if type(value) is LoggedCase else value)
        if _holds_a_secret(to_plain(value)):
            raise Unwritable("it holds a secret")
        return _expression(data)
    except RecursionError:
        raise Unwritable("it is nested too deeply") from None
    except NotPlain as error:
        raise Unwritable(str(error)) from None


def _holds_a_secret(plain: Any) -> bool:
    return str(json_scrubber()(plain)).count(REDACTED) > str(plain).count(REDACTED)


def _expression(data: Any) -> str:
    match data:
        case str():
            return quoted(data)
        case float() if not math.isfinite(data):
            return f"float({quoted(str(data))})"
        case list():
            return f"[{_items(data)}]"
        case {"dict": fields}:
            return _mapping(fields.items())
        case {"pairs": pairs}:
            return _mapping(pairs)
        case {"tuple": items}:
            return f"({_items(items)}{',' * (len(items) == 1)})"
        case {"bytes": digits}:
            return repr(bytes.fromhex(digits))
        case {"timedelta": parts}:
            return f"{_imported('datetime', 'timedelta')}({_items(parts)})"
        case {"namespace": fields}:
            return f"{_imported('types', 'SimpleNamespace')}({_keywords(from_data(fields))})"
        case {"record": [name, _]}:
            return _record(class_named(name), from_data(data))
        case dict():
            ((kind, content),) = data.items()
            return (
                f"{_imported(*_MAKERS[kind]) if kind in _MAKERS else kind}({_expression(content)})"
            )
    return repr(data)


def _record(kind: Any, value: Any) -> str:
    if kind.__module__ == "__main__" or isinstance(value, dict):
        raise Unwritable(f"the class {kind.__name__} cannot be imported")
    maker = _imported(kind.__module__, kind.__qualname__)
    if isinstance(value, enum.Enum):
        return f"{maker}({_expression(to_data(value.value))})"
    if isinstance(value, tuple):
        return f"{maker}({_keywords(dict(zip(kind._fields, value, strict=True)))})"
    if dataclasses.is_dataclass(value):
        given = (field.name for field in dataclasses.fields(value) if field.init)
        return f"{maker}({_keywords({name: getattr(value, name) for name in given})})"
    # Validators have had their turn; a second one could change the value again.
    return f"{maker}.model_construct({_keywords(fields_of(value) or {})})"


def _items(items: Iterable[Any]) -> str:
    return ", ".join(map(_expression, items))


def _mapping(pairs: Iterable[Any]) -> str:
    return "{" + ", ".join(f"{_expression(key)}: {_expression(part)}" for key, part in pairs) + "}"


def _keywords(fields: Mapping[str, Any]) -> str:
    if not all(name.isascii() and name.isidentifier() and not iskeyword(name) for name in fields):
        return f"**{_expression(to_data(dict(fields)))}"
    return ", ".join(f"{name}={_expression(to_data(part))}" for name, part in fields.items())


def _imported(module: str, name: str) -> str:
    return f"import_module({quoted(module)}).{name}"


def quoted(text: str) -> str:
    """In double quotes where that needs no escape, as formatters write it."""
    return repr(text) if "'" in text or '"' in text else f'"{repr(text)[1:-1]}"'
