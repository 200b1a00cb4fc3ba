"""What differed earlier in a run, and so may show again further on."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness_lab.analysis.compare.changes import Change, Delta
from harness_lab.analysis.compare.edits import Edit
from harness_lab.core.values.compare import ABSENT
from harness_lab.core.values.words import words_in

Words = tuple[frozenset[str], frozenset[str]]


def marks_of(text: str) -> set[str]:
    """The characters that are part of no word, number or plain sentence."""
    return set(re.findall(r"[^\w\s.,-]", text))


def words_moved(delta: Delta, edits: Sequence[Edit]) -> Words:
    """Those that went, and those that came."""
    if edits:
        return words_in([edit.old for edit in edits]), words_in([edit.new for edit in edits])
    path, old, new = delta.difference
    key = [part for part in path[-1:] if isinstance(part, str) and ABSENT in (old, new)]
    if key:
        return words_in([old, key * (new is ABSENT)]), words_in([new, key * (old is ABSENT)])
    before, now = words_in(old), words_in(new)
    return before - now, now - before


@dataclass(slots=True)
class Sources:
    """For each word that went or came, and each edit, the first change that had it."""

    went: dict[str, Change] = field(default_factory=dict)
    came: dict[str, Change] = field(default_factory=dict)
    edits: dict[Any, Change] = field(default_factory=dict)

    def add(self, change: Change, words: Words) -> None:
        for known, own in zip((self.went, self.came), words, strict=True):
            for word in own:
                known.setdefault(word, change)
        for edit in change.edits:
            self.edits.setdefault(edit[:2], change)

    def take_over(self, other: "Sources") -> None:
        self.went, self.came = other.went | self.went, other.came | self.came
        self.edits = other.edits | self.edits

    def same_edit(self, edits: Sequence[Edit]) -> Change | None:
        found = [self.edits.get(edit[:2]) for edit in edits]
        return found[0] if found and None not in found else None

    def first_with(self, words: Words) -> Change | None:
        found = (
            known.get(word)
            for known, own in zip((self.went, self.came), words, strict=True)
            for word in sorted(own)
        )
        return next(filter(None, found), None)


def are_made_of(words: Words, sources: Iterable[Sources]) -> bool:
    """Whether every word that moved did so earlier, in the same direction."""
    went, came = set(words[0]), set(words[1])
    if not (went or came):
        return False
    for each in sources:
        went = {word for word in went if word not in each.went}
        came = {word for word in came if word not in each.came}
    return not (went or came)
