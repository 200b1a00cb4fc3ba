"""Tells the characters that a machine drew at random from words, dates and numbers."""

import re
from collections.abc import Iterator
from functools import cache

Span = tuple[int, int]

_TOKEN = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_UNSPEAKABLE = r"(?i)[b-df-hj-np-tv-xz]{6}|q[b-df-hj-km-np-tv-z]|^[b-df-hj-np-tv-xz]{5}$"
_HEXADECIMAL = r"(?i)(?=.*\d)(?=.*[a-f])[\da-f]{8,}"
_LONGEST_ABBREVIATION = 4
_LONGEST_WORD = 24
_USUAL_WORD = 3
_FEWEST_RANDOM = 8
_SHORTEST_TOKEN = 12


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Patterns are compiled at first use, so that a program that imports us starts quickly."""
    return re.compile(pattern)


def random_spans(text: str) -> Iterator[Span]:
    """Each run of letters and digits that no person would write as a name."""
    for run in compiled("[A-Za-z0-9]+").finditer(text):
        if len(run[0]) > _LONGEST_ABBREVIATION and not _is_readable(run[0]):
            yield run.span()


def _is_readable(run: str) -> bool:
    """As `getPullRequest2` and `20250101` are."""
    tokens = compiled(_TOKEN).findall(run)
    if len(run) < _USUAL_WORD * len(tokens) or compiled(_HEXADECIMAL).fullmatch(run):
        return False
    return all(map(is_speakable, tokens))


def is_speakable(token: str) -> bool:
    return len(token) <= _LONGEST_WORD and not compiled(_UNSPEAKABLE).search(token)


def looks_random(text: str) -> bool:
    """Stricter than `looks_generated`: `order-2024-000123` does not."""
    return sum(end - start for start, end in random_spans(text)) >= _FEWEST_RANDOM


def looks_generated(text: str) -> bool:
    """One long word with digits or changes of case, and not a path or an address."""
    if len(text) < _SHORTEST_TOKEN or " " in text or text[0] in "/~$<{" or "://" in text:
        return False
    has_digit = compiled(r"\d").search(text) is not None
    return has_digit or len(compiled("[a-z][A-Z]").findall(text)) > len(text) // 6
