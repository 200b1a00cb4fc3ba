"""One difference between a new run and a good run of its case."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from harness_lab.core.records.trace import Call
from harness_lab.core.values.compare import ABSENT, Difference
from harness_lab.core.values.decoding import wrongly_decoded
from harness_lab.core.values.parts import embedded_json
from harness_lab.core.values.paths import Path

Kind = Literal["output", "input", "history", "calls", "crash", "answer"]
# firm: nothing earlier explains it. loose: chance might. follows: an earlier change does.
Certainty = Literal["firm", "loose", "follows"]

_WORD = re.compile(r"\w+")
_PAIRS = [
    ("lost", "gained"),
    ("emptied", "filled"),
    ("shorter", "longer"),
    ("lower", "higher"),
    ("false", "true"),
    ("unparsed", "parsed"),
    ("vanished", "appeared"),
    ("raises", "returns"),
]
OPPOSITE = dict(_PAIRS) | {other: one for one, other in _PAIRS}


class Signature(NamedTuple):
    """What a change has in common with the same change in other runs."""

    layer: str | None
    step: str | None
    kind: Kind
    path: Path
    manner: str


@dataclass(frozen=True, slots=True)
class Change:
    """`call` and `good_call` are where it shows. `after_step` ran last before a changed input."""

    signature: Signature
    certainty: Certainty
    difference: Difference | None = None
    call: Call | None = None
    good_call: Call | None = None
    after_step: str | None = None


def is_reply(signature: Signature) -> bool:
    """Whether the change is in what a model returned."""
    return signature.layer == "model" and signature.kind == "output"


def general(path: Path) -> Path:
    """The path with any position in a list for each."""
    return tuple(0 if isinstance(key, int) else key for key in path)


def manner_of(difference: Difference) -> str:
    """How a part changed, in one word."""
    _, old, new = difference
    if new is ABSENT or old is ABSENT:
        return "lost" if new is ABSENT else "gained"
    if _is_empty(new) != _is_empty(old):
        return "emptied" if _is_empty(new) else "filled"
    if type(old) in (int, float) and type(new) in (int, float) and old != new:
        return "lower" if new < old else "higher"
    if type(old) is not type(new):
        return "retyped"
    if isinstance(new, bool):
        return "true" if new else "false"
    if isinstance(new, list) and len(old) == len(new):
        return "reordered"
    if isinstance(new, str) and wrongly_decoded(new) and not wrongly_decoded(old):
        return "garbled"
    if isinstance(new, str) and (embedded_json(old) is None) != (embedded_json(new) is None):
        return "unparsed" if embedded_json(new) is None else "parsed"
    if isinstance(new, str | list) and len(old) != len(new):
        return "shorter" if len(new) < len(old) else "longer"
    return "other"


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def words_in(value: Any) -> frozenset[str]:
    """The words and numbers of a value, in its keys too."""
    return frozenset(_words(value))


def words_moved(difference: Difference) -> frozenset[str]:
    """The words that one side has more often than the other."""
    old, new = (Counter(_words(side)) for side in difference[1:])
    return frozenset((old - new) + (new - old))


def _words(value: Any) -> tuple[str, ...]:
    if value is ABSENT or value is None:
        return ()
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        return tuple(word for part in value for word in _words(part))
    return _words_of_text(str(value))


@lru_cache(maxsize=4096)
def _words_of_text(text: str) -> tuple[str, ...]:
    if "\\" in text:
        text = re.sub(r"\\u[0-9a-f]{4}|\\[nt]", lambda found: json.loads(f'"{found[0]}"'), text)
    return tuple(_WORD.findall(text.lower()))
