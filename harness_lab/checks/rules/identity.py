"""Finds the records that share an id, within a call or across a run."""

import hashlib
import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

from harness_lab.checks.rules.call_view import CallView, Chat
from harness_lab.checks.rules.selectors import opened

Record = dict[str, Any]
Origin = Literal["earlier", "input"]


def is_key(value: Any) -> bool:
    return type(value) in (str, int)


def namesakes(view: CallView, key: str, identity: Any, source: Origin) -> Iterator[Record]:
    """The records with this id in the call's input, or in earlier outputs, the latest first."""
    if source == "input":
        yield from _records_by(view.input, key).get(identity, ())
        return
    for earlier in view.earlier(view.call.layer):
        output = earlier.output
        index = _records_in_text(output, key) if type(output) is str else _records_by(output, key)
        yield from index.get(identity, ())


def _records_by(value: Any, key: str) -> dict[Any, list[Record]]:
    index: dict[Any, list[Record]] = {}
    pending = [value]
    for part in pending:
        part = opened(part)
        if isinstance(part, list):
            pending += part
        elif isinstance(part, dict) and not isinstance(part, Chat):
            pending += part.values()
            if is_key(part.get(key)):
                index.setdefault(part[key], []).append(part)
    return index


_records_in_text = lru_cache(maxsize=512)(_records_by)


def digest(value: Any) -> str:
    value = opened(value)
    ordered = {str(key): part for key, part in value.items()} if isinstance(value, dict) else value
    text = json.dumps(ordered, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
