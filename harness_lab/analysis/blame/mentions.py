"""Tells whether some lines refer to a definition or to a file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePath

from harness_lab.analysis.blame.lines import (
    WORD,
    Language,
    Line,
    names_bound_in,
    names_in,
    words_in,
)
from harness_lab.analysis.blame.outline import Block, Kind
from harness_lab.analysis.blame.sources import ChangedFile


@dataclass
class Mentions:
    """By name alone, so it errs towards keeping what may be needed."""

    words: set[str] = field(default_factory=set)
    # The words outside tables, by which code may look up an entry.
    asked: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    _imported: set[str] = field(default_factory=set)
    _names_in_file: dict[ChangedFile, set[str]] = field(default_factory=dict)

    def add(self, file: ChangedFile, lines: Iterable[Line], *, is_a_table: bool = False) -> None:
        for line in lines:
            words, names = words_in([line]), names_in([line])
            self.words |= words
            self.asked |= names - names_bound_in([line]) if is_a_table else words
            self.names |= names
            self._names_in_file.setdefault(file, set()).update(names)
            # A path in a string has the file's suffix too.
            if not words.isdisjoint(("import", "from", "require", "py", "js", "mjs")):
                self._imported |= words

    def has_block(self, file: ChangedFile, block: Block) -> bool:
        name = (block.name or "").partition(".")[0]
        if block.kind is Kind.IMPORT:
            return name in self._names_in_file.get(file, ()) or name in self._imported
        return name in self.names

    def has_file(self, file: ChangedFile) -> bool:
        path = PurePath(file.name)
        stem = path.parent.name if path.stem in ("__init__", "index") else path.name
        words = set(WORD.findall(stem.lstrip(".").partition(".")[0]))
        is_code = Language.of(file.name) is not Language.TEXT
        return bool(words) and words <= (self._imported if is_code else self.words)
