"""Two texts as one, in which the words that went and came are marked."""

import re
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

_WORD = re.compile(r"\w+(?:[-.']\w+)*|\s+|.", re.DOTALL)
_CONTEXT = 60
# Beyond this, finding the least edits takes seconds.
_MOST_WORDS = 4000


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


def _pieces(old: str, new: str) -> Iterator[Piece]:
    before, now = _WORD.findall(old), _WORD.findall(new)
    matcher = SequenceMatcher(a=before, b=now, autojunk=len(now) > _MOST_WORDS)
    blocks = matcher.get_opcodes()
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


def _abridged(pieces: list[Piece]) -> list[Piece]:
    """What stayed is kept only near an edit."""
    joined: list[Piece] = []
    for piece in (each for each in pieces if each.text):
        if joined and joined[-1].kind == piece.kind:
            piece = piece._replace(text=joined.pop().text + piece.text)
        joined.append(piece)
    for at, (kind, text) in enumerate(joined):
        head = text[:_CONTEXT] if at > 0 else ""
        tail = text[-_CONTEXT:] if at < len(joined) - 1 else ""
        if kind == "same" and len(text) > len(head) + len(tail) + _CONTEXT // 2:
            words = head.rsplit(" ", 1)[0], "…", tail.split(" ", 1)[-1]
            joined[at] = Piece(kind, " ".join(filter(None, words)))
    return joined
