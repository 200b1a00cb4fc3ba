"""The one reader of a value written as text: JSON, YAML and Python reprs are parsed alike."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

from harness_lab.core.values.parts import embedded_json
from harness_lab.core.values.python_repr import parse_repr
from harness_lab.core.values.yaml_text import parse_yaml

Notation = Literal["json", "python", "yaml", "text"]

_DEEPEST = 64
_LONGEST_CACHED = 1 << 16
# The other two parsers are some fifty times slower than that of JSON.
_LONGEST_NOT_JSON = 1 << 20


class Reading(NamedTuple):
    """What a text holds. `data` is JSON data, shared between callers: do not change it."""

    notation: Notation
    data: Any


def read_text(text: str) -> Reading:
    """The object or array that `text` holds, or else `Reading("text", text)`. Never raises.

    A bare number or word is text, and so is prose that happens to be valid YAML.
    """
    return _cached(text) if len(text) <= _LONGEST_CACHED else _read(text)


def data_in(value: Any) -> Any:
    """The object or array that a string holds in any notation. Anything else, as it is."""
    return read_text(value).data if isinstance(value, str) else value


def _read(text: str) -> Reading:
    notation: Notation = "json"
    data: Any = embedded_json(text)
    if data is None and len(text) <= _LONGEST_NOT_JSON:
        notation, data = "python", parse_repr(text)
        if data is None:
            notation, data = "yaml", parse_yaml(text, _DEEPEST)
    if data is None or (text.count("[") + text.count("{") > _DEEPEST and _too_deep(data)):
        return Reading("text", text)
    return Reading(notation, data)


_cached = lru_cache(maxsize=2048)(_read)


def _too_deep(data: Any) -> bool:
    level = [data]
    for _ in range(_DEEPEST):
        parts = (part for one in level for part in (one.values() if type(one) is dict else one))
        level = [part for part in parts if type(part) in (dict, list)]
        if not level:
            return False
    return True
