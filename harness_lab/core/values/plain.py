"""Values as JSON data, and what such data could not hold."""

import json
import re
from collections.abc import Iterator
from typing import Any

from harness_lab.core.values.parts import walk
from harness_lab.core.values.paths import Path
from harness_lab.recorder.plain import TYPE_KEY as TYPE_KEY
from harness_lab.recorder.plain import is_flat_json as is_flat_json
from harness_lab.recorder.plain import to_outline as to_outline
from harness_lab.recorder.plain import to_plain as to_plain
from harness_lab.recorder.plain import unknown as unknown

_MARK = re.compile(r"<(?:unknown )?(\w+)>")
# Release 0.1.0 wrote only `<Quote>`. Text such as `<b>` or `<EMAIL_1>` is not one of those.
_UNKNOWN = re.compile(
    r"<(?:unknown \w+|_?[A-Z]+[a-z]\w*|deque|lock|socket|object|function|method|\w*generator"
    r"|\w+_\w*iterator)>"
)


def is_unknown(stored: Any) -> bool:
    """Whether this part of JSON data stands for a value whose content was not recorded."""
    return isinstance(stored, str) and _UNKNOWN.fullmatch(stored) is not None


def is_unread_stream(stored: Any) -> bool:
    """Release 0.1.0 stored neither the items of a stream, nor how it ended."""
    return isinstance(stored, str) and stored in ("<generator>", "<async_generator>")


def unknown_parts(stored: Any) -> Iterator[Path]:
    """Where JSON data has such parts. Finding no difference there proves nothing."""
    return (path for path, part in walk(stored) if is_unknown(part))


def comparable_forms(left: Any, right: Any) -> tuple[Any, Any]:
    """Two stored values, cut down to what both of them recorded."""
    if type(left) is dict is type(right):
        return left, right
    if (name := _type_named(left)) is not None and name == _type_named(right):
        return name, name
    if isinstance(left, list) or isinstance(right, list):
        if is_unread_stream(left) or is_unread_stream(right):
            return None, None
        # Release 0.1.0 stored a Series as the list of its values.
        return _without_labels(left), _without_labels(right)
    return left, right


def _type_named(stored: Any) -> Any:
    if isinstance(stored, dict):
        return stored.get(TYPE_KEY)
    mark = _MARK.fullmatch(stored) if isinstance(stored, str) else None
    return mark and mark[1]


def _without_labels(stored: Any) -> Any:
    is_series = isinstance(stored, dict) and stored.get(TYPE_KEY) == "Series"
    return stored.get("values") if is_series else stored


def text_key(value: Any) -> str:
    """Equal for equal JSON data."""
    try:
        return json.dumps(value, sort_keys=True, default=repr)
    except TypeError:
        return repr(value)
