"""Whether a text survived a step that may extend, re-wrap or redact it."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

# The most words that one mask stands for; a postal address is the longest in common use.
_WORDS_IN_A_MASK = 10
_WORD = re.compile(r"\w+")


@lru_cache(maxsize=256)
def survives(wanted: str, text: str) -> bool:
    """Words may be added, and a few at a time replaced. None may simply be gone."""
    if wanted.strip() in text:
        return True
    before, after = _WORD.findall(wanted), _WORD.findall(text)
    whole, found = " ".join(before), " ".join(after)
    if whole in found:
        return bool(whole)
    if found in whole and not _has_new_marks(wanted, text):
        return False
    before, after = wanted.split(), text.split()
    kept = 0
    for change, start, end, new_start, new_end in SequenceMatcher(
        None, before, after
    ).get_opcodes():
        lost = (end - start) - (new_end - new_start)
        if change == "delete" or lost >= _WORDS_IN_A_MASK:
            return False
        kept += end - start if change == "equal" else 0
    return 2 * kept >= len(before)


def _has_new_marks(wanted: str, text: str) -> bool:
    """A mask such as `***` has no word in it."""
    return any(mark not in wanted and mark not in ".… \n" for mark in set(text))


def resembles(one: str, other: str) -> bool:
    """At least half the words of the shorter text are in the longer."""
    shorter, longer = sorted((set(_WORD.findall(t.lower())) for t in (one, other)), key=len)
    return bool(shorter) and 2 * len(shorter & longer) >= len(shorter)
