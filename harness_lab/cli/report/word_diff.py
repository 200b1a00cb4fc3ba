"""Two texts as one, in which the words that went and came are marked."""

import re
from collections.abc import Collection, Iterable, Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

_WORD = re.compile(r"\w+(?:[-.']\w+)*|\s+|.", re.DOTALL)
_SENTENCE = re.compile(r"(?<=[.!?] )")
_LONG_PARAGRAPH = 2000
_CONTEXT = 60
# Beyond this, finding the least edits takes seconds.
_MOST_WORDS = 4000
_SIGNS = str.maketrans({" ": "␣", "\t": "⇥", "\r": "␍", "\n": "↵", "\xa0": "⍽"})


class Piece(NamedTuple):
    kind: Literal["same", "gone", "new"]
    text: str


def word_diffs(old: str, new: str, lines: Collection[int] | None = None) -> Iterator[list[Piece]]:
    """One for each stretch of changed lines, or only for those at these lines of the old text."""
    before, now = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for kind, start, end, new_start, new_end in SequenceMatcher(a=before, b=now).get_opcodes():
        is_wanted = lines is None or any(start <= line <= end for line in lines)
        if kind != "equal" and is_wanted:
            pieces = _pieces("".join(before[start:end]), "".join(now[new_start:new_end]))
            above, below = "".join(before[start - 1 : start]), "".join(before[end : end + 1])
            yield _abridged([Piece("same", above), *pieces, Piece("same", below)])


def stretches(old: str, new: str, most_words: int = _MOST_WORDS) -> Iterator[list[Piece]]:
    """Both texts uncut, in stretches of equal lines and of changed ones.

    Beyond `most_words` in a changed stretch, its edits may be drawn wider than they are.
    """
    before, now = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for kind, start, end, new_start, new_end in SequenceMatcher(a=before, b=now).get_opcodes():
        gone, came = "".join(before[start:end]), "".join(now[new_start:new_end])
        yield [Piece("same", gone)] if kind == "equal" else _joined(_pieces(gone, came, most_words))


def spelled_out(piece: Piece) -> str:
    """Its text, with signs for an edit that is only space, which a page would not show."""
    is_blank = piece.kind != "same" and piece.text.isspace()
    return piece.text.translate(_SIGNS) if is_blank else piece.text


def _pieces(old: str, new: str, most_words: int = _MOST_WORDS) -> Iterator[Piece]:
    """A long paragraph is matched by its sentences first, which is far quicker."""
    before, now = (_SENTENCE.split(t) if len(new) > _LONG_PARAGRAPH else [t] for t in (old, new))
    for kind, start, end, new_start, new_end in SequenceMatcher(a=before, b=now).get_opcodes():
        gone, came = "".join(before[start:end]), "".join(now[new_start:new_end])
        yield from [Piece("same", gone)] if kind == "equal" else _by_word(gone, came, most_words)


def _by_word(old: str, new: str, most_words: int) -> Iterator[Piece]:
    before, now = _WORD.findall(old), _WORD.findall(new)
    head = _shared(before, now)
    tail = _shared(before[head:][::-1], now[head:][::-1])
    yield Piece("same", "".join(before[:head]))
    yield from _edits(before[head : len(before) - tail], now[head : len(now) - tail], most_words)
    yield Piece("same", "".join(before[len(before) - tail :]))


def _shared(before: list[str], now: list[str]) -> int:
    """How many words the two begin with alike."""
    parting = (at for at, (old, new) in enumerate(zip(before, now, strict=False)) if old != new)
    return next(parting, min(len(before), len(now)))


def _edits(before: list[str], now: list[str], most_words: int) -> Iterator[Piece]:
    blocks = SequenceMatcher(a=before, b=now, autojunk=len(now) > most_words).get_opcodes()
    gone = came = ""
    for at, (kind, start, end, new_start, new_end) in enumerate(blocks):
        text = "".join(before[start:end])
        # A space that two rewritten words share would cut one edit into crumbs.
        is_a_crumb = text.isspace() and 0 < at < len(blocks) - 1
        if kind == "equal" and not is_a_crumb:
            yield from (Piece("gone", gone), Piece("new", came), Piece("same", text))
            gone = came = ""
        else:
            gone, came = gone + text, came + "".join(now[new_start:new_end])
    yield from (Piece("gone", gone), Piece("new", came))


def _joined(pieces: Iterable[Piece]) -> list[Piece]:
    joined: list[Piece] = []
    for piece in (each for each in pieces if each.text):
        if joined and joined[-1].kind == piece.kind:
            piece = piece._replace(text=joined.pop().text + piece.text)
        joined.append(piece)
    return joined


def _abridged(pieces: list[Piece]) -> list[Piece]:
    """What stayed is kept only near an edit."""
    joined = _joined(pieces)
    for at, (kind, text) in enumerate(joined):
        head = text[:_CONTEXT] if at > 0 else ""
        tail = text[-_CONTEXT:] if at < len(joined) - 1 else ""
        if kind == "same" and len(text) > len(head) + len(tail) + _CONTEXT // 2:
            words = head.rsplit(" ", 1)[0], "…", tail.split(" ", 1)[-1]
            joined[at] = Piece(kind, " ".join(filter(None, words)))
    return joined
