"""The places at which two texts or numbers differ, each as small as it can be told."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any, NamedTuple

from harness_lab.core.records.recorded import RunFacts
from harness_lab.core.values.moments import EPOCH, MOMENT_TOKEN, is_moment
from harness_lab.recorder.secrets.looks import is_speakable
from harness_lab.recorder.secrets.names import REDACTED

LOOPBACK = r"(?:127\.\d+\.\d+\.\d+|localhost|\[::1\]):\d+"
_PLAIN_TOKEN = r"\d+\.\d+(?:e-?\d+)?|\w+(?:-\w+)*|\s+|."
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e-?\d+)?")
_MOST_TOKENS_MATCHED = 4000
_SHORTEST_ID = 5
_LONG_ID = 16


class Edit(NamedTuple):
    """`anchor` is the last word before it that cannot be an id, and `unit` what follows it.

    `is_swap` says that one token took the place of another. `line` counts in the old text.
    """

    old: str
    new: str
    is_swap: bool
    anchor: str = ""
    unit: str = ""
    line: int = 0


Facts = tuple[RunFacts | None, RunFacts | None]


def edits_between(old: Any, new: Any, facts: Facts = (None, None)) -> list[Edit]:
    """Empty unless both are texts, or both are numbers."""
    if type(old) in (int, float) and type(new) in (int, float):
        return [] if old == new else [Edit(str(old), str(new), True)]
    if not (isinstance(old, str) and isinstance(new, str)):
        return []
    places = tuple(sorted({p for each in facts if each for p in (each.folder, each.host) if p}))
    temps = tuple(sorted({each.temp for each in facts if each and each.temp}))
    return list(_edits_of_texts(old, new, places, temps))


@lru_cache(maxsize=64)
def _token(places: tuple[str, ...], temps: tuple[str, ...]) -> re.Pattern[str]:
    """A moment, a folder or an address is one token, since it changes as a whole."""
    known = [rf"{re.escape(place)}(?![\w-])" for place in places if len(place) > 1]
    known.sort(key=len, reverse=True)
    known += [rf"{re.escape(temp.rstrip('/'))}/[\w.-]+" for temp in temps]
    return re.compile(
        "|".join([re.escape(REDACTED), *known, LOOPBACK, MOMENT_TOKEN, _PLAIN_TOKEN]), re.S
    )


@lru_cache(maxsize=256)
def _edits_of_texts(
    old: str, new: str, places: tuple[str, ...], temps: tuple[str, ...]
) -> tuple[Edit, ...]:
    split = _token(places, temps).findall
    lines = [text.splitlines(keepends=True) for text in (old, new)]
    found: list[Edit] = []
    for a, b, c, d in _unlike_blocks(*lines):
        blocks = [(a, b, c, d)]
        if b - a == d - c:
            blocks = [(a + n, a + n + 1, c + n, c + n + 1) for n in range(b - a)]
        for a, b, c, d in blocks:
            found += _edits_of_tokens(
                split("".join(lines[0][a:b])), split("".join(lines[1][c:d])), a
            )
    return tuple(found)


def _unlike_blocks(old: list[str], new: list[str]) -> list[tuple[int, int, int, int]]:
    start, shortest = 0, min(len(old), len(new))
    while start < shortest and old[start] == new[start]:
        start += 1
    end = 0
    while end < shortest - start and old[-1 - end] == new[-1 - end]:
        end += 1
    left, right = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(left), len(right)) > _MOST_TOKENS_MATCHED or min(len(left), len(right)) < 2:
        return [(start, start + len(left), start, start + len(right))] if left or right else []
    blocks = SequenceMatcher(a=left, b=right, autojunk=len(left) > 1000).get_opcodes()
    return [
        (a + start, b + start, c + start, d + start)
        for kind, a, b, c, d in blocks
        if kind != "equal"
    ]


def _edits_of_tokens(old: list[str], new: list[str], line: int) -> Iterator[Edit]:
    blocks = [
        (at, at + 1, at, at + 1) for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b
    ]
    is_same_frame = len(old) == len(new) and all(
        len(old[at]) > 1 or old[at].isalnum() for at, *_ in blocks
    )
    for a, b, c, d in blocks if is_same_frame else _unlike_blocks(old, new):
        words = (token for token in reversed(old[max(0, a - 12) : a]) if _is_a_word(token))
        unit = "".join(old[b : b + 2]).strip()
        is_swap = b - a == d - c == 1
        yield Edit("".join(old[a:b]), "".join(new[c:d]), is_swap, next(words, ""), unit, line)


def _is_a_word(token: str) -> bool:
    return token.replace("_", "").isalpha() and not may_be_drawn(token)


def is_number(token: str) -> bool:
    return _NUMBER.fullmatch(token.removeprefix("-")) is not None


def may_be_drawn(token: str) -> bool:
    """Whether a machine could have drawn it at random. That alone excuses nothing."""
    if len(token) < _SHORTEST_ID or not token.replace("-", "").replace("_", "a").isalnum():
        return False
    is_mixed = token.isalpha() and sum(map(str.isupper, token[1:])) * 3 > len(token)
    return any(map(str.isdigit, token)) or is_mixed or not is_speakable(token)


def may_be_fresh(edit: Edit) -> bool:
    """Whether one id may have taken the place of another."""
    old, new = edit.old, edit.new
    if (EPOCH.fullmatch(old) and EPOCH.fullmatch(new)) or is_moment(old):
        return False
    is_as_long = len(old) == len(new) or min(len(old), len(new)) >= _LONG_ID
    is_token = all(side.replace("-", "").replace("_", "a").isalnum() for side in (old, new))
    return edit.is_swap and is_as_long and is_token and (may_be_drawn(old) or may_be_drawn(new))


@lru_cache(maxsize=1024)
def without_drawn(text: str) -> str:
    """The text with a mark for each token that may be an id or a moment, to pair it by."""
    tokens = _token((), ()).findall(text)
    return "".join("#" if may_be_drawn(t) or (len(t) > 4 and t[0].isdigit()) else t for t in tokens)
