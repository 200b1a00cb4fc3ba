"""The words of a value, by which one value is seen to be made of another."""

import json
import re
from functools import lru_cache
from typing import Any

from harness_lab.core.values.compare import ABSENT

_WORD = re.compile(r"\w+")
# A word or an id, which is renamed only as a whole.
TOKEN = re.compile(r"\w+(?:-\w+)*")


def words_in(value: Any) -> frozenset[str]:
    """The words and numbers of a value, in its keys too, in lower case."""
    return frozenset(each_word(value))


def each_word(value: Any) -> tuple[str, ...]:
    if value is ABSENT or value is None:
        return ()
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        return tuple(word for part in value for word in each_word(part))
    return _words_of_text(str(value))


@lru_cache(maxsize=4096)
def _words_of_text(text: str) -> tuple[str, ...]:
    if "\\" in text:
        text = re.sub(r"\\u[0-9a-f]{4}|\\[nt]", lambda found: json.loads(f'"{found[0]}"'), text)
    return tuple(_WORD.findall(text.lower()))
