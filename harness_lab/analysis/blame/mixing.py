"""Makes the files of a change with some of its edits undone.

Half of all single hunks do not revert alone. So a mix keeps both sides' helpers, imports and files
for as long as any of its code refers to them.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from pathlib import Path, PurePath

from harness_lab.analysis.blame.edits import (
    Edit,
    Manner,
    Slot,
    Unit,
    slots_by_lines,
    slots_by_meaning,
    text_with,
)
from harness_lab.analysis.blame.lines import Language, Line, bytes_of, lines_of, text_of
from harness_lab.analysis.blame.mentions import Mentions
from harness_lab.analysis.blame.pairing import moves_among
from harness_lab.analysis.blame.renames import Renames
from harness_lab.analysis.blame.sources import ChangedFile

_LARGEST_TEXT = 1 << 20


class Mixer:
    """A file that is not `worth_cutting` is undone as a whole.

    With `as_written`, nothing is taken to be harmless: no rename, move, comment or new order.
    """

    def __init__(
        self,
        files: Sequence[ChangedFile],
        worth_cutting: Callable[[ChangedFile], bool] = lambda _: True,
        *,
        as_written: bool = False,
    ) -> None:
        self._as_written = as_written
        self.lines = cache(self._lines)
        own = [file for file in files if file.package is None]
        self.moves = {} if as_written else moves_among(own)
        sides = {
            file: (self.lines(self.moves.get(file, file), is_new=False), self.lines(file))
            for file in files
            if _is_text(self.moves.get(file, file).old) and _is_text(file.new)
            if worth_cutting(file)
        }
        for package in () if as_written else {file.package for file in sides}:
            sides |= self._in_the_new_names({f: sides[f] for f in sides if f.package == package})
        cut = slots_by_lines if as_written else slots_by_meaning
        self._slots: dict[ChangedFile, list[Slot]] = {f: cut(f, *sides[f]) for f in sides}
        self.edits: list[Edit] = []
        for file in files:
            if file in sides:
                self.edits += dict.fromkeys(slot.edit for slot in self._slots[file] if slot.edit)
            else:
                self.edits.append(Edit(Unit(file), Manner.WHOLE_FILE, (), (), 1))

    @staticmethod
    def _lines(file: ChangedFile, *, is_new: bool = True) -> list[Line]:
        content = file.new if is_new else file.old
        return (
            lines_of(text_of(content or b""), Language.of(file.name)) if _is_text(content) else []
        )

    def _in_the_new_names(
        self, sides: dict[ChangedFile, tuple[list[Line], list[Line]]]
    ) -> dict[ChangedFile, tuple[list[Line], list[Line]]]:
        moved = [(PurePath(old.name), PurePath(new.name)) for new, old in self.moves.items()]
        modules = {a.stem: b.stem for a, b in moved if a.suffix == ".py" and a.parent == b.parent}
        is_a_package = any(file.package for file in sides)
        renames = Renames(list(sides.values()), modules, only_own_attributes=is_a_package)
        rewritten = {}
        for file, (old, new) in sides.items():
            language = Language.of(file.name)
            rewritten[file] = lines_of(renames.applied(old, new, language), language), new
        return rewritten

    def files_without(self, undone: Collection[Edit]) -> dict[Path, bytes | None]:
        """Those that then differ from the new side."""
        undone = self.really_undone(undone)
        files: dict[Path, bytes | None] = {}
        for edit in undone:
            file = edit.file
            if edit.manner is Manner.WHOLE_FILE:
                files[file.path] = file.old
            elif file.path not in files:
                files[file.path] = bytes_of(text_with(self._slots[file], undone))
        return files

    def really_undone(self, undone: Collection[Edit]) -> frozenset[Edit]:
        """With the old definitions that the undone code needs, less the new ones still in use."""
        if self._as_written:
            return frozenset(undone)
        asked = set(undone)
        kept = [edit for edit in self.edits if edit not in asked]
        restored = self.needed_by(asked, [e for e in kept if _can_be_restored(e)], is_new=False)
        in_use = self.needed_by(kept, [edit for edit in asked if is_an_addition(edit)], is_new=True)
        return frozenset((asked | restored) - in_use)

    def needed_by(self, users: Iterable[Edit], offered: list[Edit], *, is_new: bool) -> set[Edit]:
        """The offered definitions and files that one side of `users` refers to, or these do."""
        mentions, needed = Mentions(), set[Edit]()
        while users and offered:
            for edit in users:
                if edit.manner is not Manner.WHOLE_FILE:
                    mentions.add(edit.file, edit.new if is_new else edit.old)
                elif is_an_addition(edit) or not is_new:
                    mentions.add(edit.file, self.lines(edit.file, is_new=is_new))
            users = [edit for edit in offered if _is_mentioned(edit, mentions)]
            needed.update(users)
            offered = [edit for edit in offered if edit not in needed]
        return needed


def is_an_addition(edit: Edit) -> bool:
    is_a_new_file = edit.manner is Manner.WHOLE_FILE and edit.file.old is None
    return is_a_new_file or edit.manner is Manner.ADDED


def _can_be_restored(edit: Edit) -> bool:
    """Also a module that only the old code loads."""
    if edit.manner is not Manner.WHOLE_FILE:
        return edit.manner is Manner.REMOVED
    file = edit.file
    return file.old is not None and (file.new is None or file.name.endswith(".py"))


def _is_mentioned(edit: Edit, mentions: Mentions) -> bool:
    block = edit.unit.block
    return mentions.has_block(edit.file, block) if block else mentions.has_file(edit.file)


def _is_text(content: bytes | None) -> bool:
    return content is not None and len(content) <= _LARGEST_TEXT and b"\0" not in content
