"""The parts in which two values differ."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from harness_lab.chat.model import CALLS
from harness_lab.core.values.compare import Difference
from harness_lab.core.values.differences import differences
from harness_lab.core.values.notation import read_text
from harness_lab.core.values.parts import embedded_json, part_at
from harness_lab.core.values.paths import Path
from harness_lab.core.values.plain import text_key
from harness_lab.core.values.redaction import withhold_secrets_in
from harness_lab.recorder.secrets.redacting import REDACTED, without_secrets

_MOST_PARTS = 200
_NOT_JSON = ("python", "yaml")
_CALL_ID_KEYS = frozenset({"tool_call_id", "call_id", "tool_use_id"})


def changed_parts(old: Any, new: Any, ignored: frozenset[str]) -> list[Difference]:
    """A list in another order is one difference. The ids of tool calls are none."""
    if old is new or (old == new and (isinstance(old, str) or repr(old) == repr(new))):
        return []
    data = _data_of(old, new)
    if data is not None and data[0] != data[1]:
        # A field that is shown alone has lost the name that marks it as a secret.
        withhold_secrets_in([old, new, *data])
        return changed_parts(*data, ignored)
    found = (d for d in differences(old, new) if ignored.isdisjoint(d.path) and _counts(d))
    parts = list(_with_whole_lists(old, new, islice(found, _MOST_PARTS)))
    if not parts and not ignored and _written_otherwise(old, new):
        return [Difference((), old, new)]
    return parts


def _data_of(old: Any, new: Any) -> tuple[Any, Any] | None:
    """Where both are written in YAML, or both as Python prints them."""
    if not (isinstance(old, str) and isinstance(new, str)):
        return None
    before, now = read_text(old), read_text(new)
    return (before.data, now.data) if before.notation == now.notation in _NOT_JSON else None


def _written_otherwise(old: Any, new: Any) -> bool:
    return isinstance(old, str) and isinstance(new, str) and ("\\u" in old) != ("\\u" in new)


def _counts(difference: Difference) -> bool:
    path, old, new = difference
    if not (isinstance(old, str) and isinstance(new, str) and old and new):
        return True
    if path and (path[-1] in _CALL_ID_KEYS or (path[-1] == "id" and _is_of_a_call(path))):
        return False
    # A log is read as it stands, while a stored trace was redacted.
    if REDACTED in old or REDACTED in new:
        return REDACTED not in (old, new) and without_secrets(old) != without_secrets(new)
    return True


def _is_of_a_call(path: Path) -> bool:
    return path[-3:-2] == (CALLS,)


def _with_whole_lists(old: Any, new: Any, found: Iterator[Difference]) -> Iterator[Difference]:
    shuffled: dict[Path, bool] = {}
    for difference in found:
        for length, key in enumerate(difference.path):
            outer = difference.path[:length]
            if isinstance(key, int) and outer not in shuffled:
                whole = _as_shuffled(old, new, outer)
                shuffled[outer] = whole is not None
                if whole is not None:
                    yield whole
            if shuffled.get(outer):
                break
        else:
            yield difference


def _as_shuffled(old: Any, new: Any, path: Path) -> Difference | None:
    try:
        left, right = (embedded_json(p := part_at(side, path)) or p for side in (old, new))
    except LookupError:
        return None
    if not (isinstance(left, list) and isinstance(right, list)) or len(left) != len(right):
        return None
    alike = sorted(map(text_key, left)) == sorted(map(text_key, right))
    return Difference(path, left, right) if alike else None
