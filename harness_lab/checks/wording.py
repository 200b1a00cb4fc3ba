"""The texts inside a value, and whether one survived a step that may extend or redact it."""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from harness_lab.core.values.parts import walk

# The most words that one mask stands for; a postal address is the longest in common use.
_WORDS_IN_A_MASK = 10
_WORD = re.compile(r"\w+")


def texts_in(value: Any) -> list[str]:
    """Every string in a value, those in JSON held in a string included."""
    return [part for _, part in walk(value) if isinstance(part, str)]


def scalars_in(value: Any) -> list[str]:
    """Every string and number in a value, as text."""
    parts = (part for _, part in walk(value) if isinstance(part, str | int | float))
    return [text for part in parts if (text := str(part).strip())]


def words_in(text: str) -> list[str]:
    """In lower case."""
    return _WORD.findall(text.lower())


def mentions(text: str, wanted: str) -> bool:
    """As `in`, but `2` is not found in `12`."""
    start = r"(?<!\w)" if _WORD.match(wanted) else ""
    end = r"(?!\w)" if _WORD.match(wanted[-1:]) else ""
    if len(wanted) > 8 or wanted not in text:
        return wanted in text
    return re.search(start + re.escape(wanted) + end, text) is not None


@lru_cache(maxsize=256)
def survives(wanted: str, text: str) -> bool:
    """Words may be added, and a few at a time replaced. None may simply be gone."""
    before, after = wanted.split(), text.split()
    whole, found = " ".join(before), " ".join(after)
    if whole in found:
        return True
    if found.strip(".… ") in whole:
        return False
    unchanged = 0
    for change, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
        if change == "delete" or (end - start) - (last - first) >= _WORDS_IN_A_MASK:
            return False
        unchanged += end - start if change == "equal" else 0
    return 2 * unchanged >= len(before)


def resembles(one: str, other: str) -> bool:
    """At least half the words of the shorter text are in the longer."""
    shorter, longer = sorted((set(words_in(text)) for text in (one, other)), key=len)
    return bool(shorter) and 2 * len(shorter & longer) >= len(shorter)
