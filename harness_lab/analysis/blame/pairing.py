"""Says which old text became which new one: lines, statements and files."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import PurePath

from harness_lab.analysis.blame.lines import WORD, text_of
from harness_lab.analysis.blame.sources import ChangedFile
from harness_lab.core.files.revisions import hunks

_LEAST_LIKENESS = 0.5
_MOST_PAIRS = 2500
_COMPARED_LENGTH = 200


def fine_hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[range, range]]:
    """As `hunks`, with each text that was edited, and each that was only added, on its own."""
    for went, came in hunks(old, new):
        likeness = {}
        if len(went) * len(came) <= _MOST_PAIRS:
            likeness = {(i, j): _likeness(old[i], new[j]) for i in went for j in came}
        yield from _split(went, came, likeness)


def _likeness(old: str, new: str) -> float:
    matcher = SequenceMatcher(None, old.strip()[:_COMPARED_LENGTH], new.strip()[:_COMPARED_LENGTH])
    return matcher.ratio() if matcher.quick_ratio() >= _LEAST_LIKENESS else 0


def _split(
    went: range, came: range, likeness: dict[tuple[int, int], float]
) -> Iterator[tuple[range, range]]:
    pairs = [(i, j) for i in went for j in came] if likeness else []
    best = max(pairs, key=likeness.__getitem__, default=None)
    if best is not None and likeness[best] >= _LEAST_LIKENESS:
        i, j = best
        yield from _split(range(went.start, i), range(came.start, j), likeness)
        yield range(i, i + 1), range(j, j + 1)
        yield from _split(range(i + 1, went.stop), range(j + 1, came.stop), likeness)
    elif not went:
        yield from ((went, range(j, j + 1)) for j in came)
    elif len(went) == len(came):
        yield from ((range(i, i + 1), range(j, j + 1)) for i, j in zip(went, came, strict=True))
    else:
        yield went, came


def moves_among(files: Sequence[ChangedFile]) -> dict[ChangedFile, ChangedFile]:
    """For each added file that is much like a removed one, that one."""
    removed = {file: _words(file.old) for file in files if file.old and file.new is None}
    added = {file: _words(file.new) for file in files if file.new and file.old is None and removed}
    likeness = {
        (new, old): 2 * len(now & before) / (len(now) + len(before) or 1)
        for new, now in added.items()
        for old, before in removed.items()
        if PurePath(new.name).suffix == PurePath(old.name).suffix
    }
    moves: dict[ChangedFile, ChangedFile] = {}
    for new, old in sorted(likeness, key=likeness.__getitem__, reverse=True):
        is_free = new not in moves and old not in moves.values()
        if is_free and likeness[new, old] >= _LEAST_LIKENESS:
            moves[new] = old
    return moves


def _words(content: bytes) -> set[str]:
    return set() if b"\0" in content else set(WORD.findall(text_of(content)))
