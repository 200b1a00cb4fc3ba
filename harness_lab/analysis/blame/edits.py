"""Cuts the change of a file into edits, each of which can be undone in its place."""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from harness_lab.analysis.blame.lines import Language, Line, joined
from harness_lab.analysis.blame.outline import Block, Kind, function_at, outline_of
from harness_lab.analysis.blame.pairing import fine_hunks
from harness_lab.analysis.blame.sources import ChangedFile


class Manner(Enum):
    LINES = auto()
    # A definition that one side lacks, or that became one of another kind, as an import.
    ADDED = auto()
    REMOVED = auto()
    REPLACED = auto()
    WHOLE_FILE = auto()


class Slot(NamedTuple):
    """A stretch of a file, as it reads with its edit undone and as it reads now."""

    old: str
    new: str
    edit: "Edit | None" = None


@dataclass(eq=False)
class Unit:
    """A function, a constant, a statement or a file that differs. Its edits are in `slots`."""

    file: ChangedFile
    old: Block | None = None
    new: Block | None = None
    slots: list[Slot] = field(default_factory=list)

    @property
    def block(self) -> Block | None:
        return self.new or self.old


@dataclass(eq=False)
class Edit:
    """`at` is its first line in the new file, or for a removal the line that follows."""

    unit: Unit
    manner: Manner
    old: Sequence[Line]
    new: Sequence[Line]
    at: int

    @property
    def file(self) -> ChangedFile:
        return self.unit.file


def slots_by_lines(file: ChangedFile, old: list[Line], new: list[Line]) -> list[Slot]:
    """With every edit undone, they give the old text exactly."""
    slots = _edited(Unit(file), old, new, [x.text for x in old], [x.text for x in new])
    blocks = outline_of(new, Language.of(file.name)) or []
    units: dict[str | None, Unit] = defaultdict(lambda: Unit(file, slots=slots))
    for edit in (slot.edit for slot in slots if slot.edit):
        edit.unit = units[function_at(blocks, edit.at)]
    return slots


def slots_by_meaning(file: ChangedFile, old: list[Line], new: list[Line]) -> list[Slot]:
    """Comments, layout and the order of definitions make no edit."""
    language = Language.of(file.name)
    before, now = outline_of(old, language), outline_of(new, language)
    if before is None or now is None:
        return slots_by_lines(file, old, new)
    # These must stand first. Old code may need its own, and may be broken by a new one.
    had = dict.fromkeys(joined(each.lines) for each in before if _is_a_future(each))
    added = (each for each in now if _is_a_future(each) and joined(each.lines) not in had)
    futures = [slot for each in added for slot in _of_a_block(file, None, each)]
    before, now = ([each for each in side if not _is_a_future(each)] for side in (before, now))
    opening = [x.text for x in new[:2] if not x.meaning]
    kept = [Slot(text, text) for text in (*opening, *had)]
    return [*kept, *futures, *_merged(file, before, now, 1)]


def _is_a_future(block: Block) -> bool:
    return block.lines[0].text.startswith("from __future__ ")


def _merged(file: ChangedFile, old: list[Block], new: list[Block], at: int) -> Iterator[Slot]:
    """In the new order. What was removed follows the block that it used to follow."""
    twins = _twins(old, new)
    replaced = {
        now: Edit(Unit(file, was, now), Manner.REPLACED, was.lines, now.lines, now.lines[0].number)
        for was, now in twins.items()
        if (was.kind, bool(was.members)) != (now.kind, bool(now.members))
    }
    removed_after: dict[Block | None, list[Block]] = defaultdict(list)
    anchor = None
    for block in old:
        if block in twins and twins[block] not in replaced:
            anchor = twins[block]
        else:
            removed_after[anchor].append(block)
    earlier = {now: was for was, now in twins.items()}
    for now in (None, *new):
        if now in replaced:
            yield Slot("", joined(replaced[now].new), replaced[now])
        elif now is not None:
            yield from _of_a_block(file, earlier.get(now), now)
        at = now.lines[-1].number + 1 if now else at
        for was in removed_after[now]:
            manner = Manner.REMOVED if was.name else Manner.LINES
            edit = Edit(Unit(file, was), manner, was.lines, (), at)
            yield Slot(joined(was.lines), "", replaced[twins[was]] if was in twins else edit)


def _twins(old: list[Block], new: list[Block]) -> dict[Block, Block]:
    """Definitions are known by their names, and other statements by their order and text."""
    before, now = _by_name(old), _by_name(new)
    twins = {block: now[name] for name, block in before.items() if name in now}
    old, new = ([block for block in side if not block.name] for side in (old, new))
    texts = (["".join(x.meaning for x in block.lines) for block in side] for side in (old, new))
    lone = [pair for pair in fine_hunks(*texts) if not len(pair[0]) == len(pair[1]) == 1]
    went, came = ({at for pair in lone for at in pair[side]} for side in (0, 1))
    stayed = (block for at, block in enumerate(old) if at not in went)
    return twins | dict(zip(stayed, (b for at, b in enumerate(new) if at not in came), strict=True))


def _by_name(blocks: list[Block]) -> dict[tuple[str, int], Block]:
    """Counted from the end, since of several overloads the last one runs."""
    seen: Counter[str] = Counter()
    named = {}
    for block in reversed(blocks):
        if block.name:
            seen[block.name] += 1
            named[block.name, seen[block.name]] = block
    return named


def _of_a_block(file: ChangedFile, old: Block | None, new: Block) -> Iterator[Slot]:
    unit, text = Unit(file, old, new), joined(new.lines)
    if old is None:
        manner = Manner.ADDED if new.name else Manner.LINES
        yield Slot("", text, Edit(unit, manner, (), new.lines, new.lines[0].number))
    elif _mean_the_same(old, new):
        yield Slot(text, text)
    else:
        meanings = ([line.meaning for line in block.head] for block in (old, new))
        yield from _edited(unit, old.head, new.head, *meanings)
        if new.kind is Kind.CLASS and new.members:
            yield from _merged(file, old.members, new.members, new.head[-1].number + 1)
            first = new.members[0].lines[0].text
            # A Python class may lose all its members.
            end = joined(new.tail) or first.removesuffix(first.lstrip()) + "pass\n"
            yield Slot(end, end)


def _mean_the_same(old: Block, new: Block) -> bool:
    if [line.meaning for line in old.lines] == [line.meaning for line in new.lines]:
        return True
    if old.node is None or new.node is None or new.members:
        return False
    return ast.dump(old.node) == ast.dump(new.node)


def _edited(
    unit: Unit, old: list[Line], new: list[Line], before: list[str], now: list[str]
) -> list[Slot]:
    done = 0
    for went, came in fine_hunks(before, now):
        same = joined(new[done : came.start])
        lost, gained = old[went.start : went.stop], new[came.start : came.stop]
        if gained or not came.start:
            at = new[came.start].number if new else 1
        else:
            at = new[came.start - 1].number + 1
        edit = Edit(unit, Manner.LINES, lost, gained, at)
        unit.slots += [Slot(same, same), Slot(joined(lost), joined(gained), edit)]
        done = came.stop
    unit.slots.append(Slot(joined(new[done:]), joined(new[done:])))
    return unit.slots


def text_with(slots: Sequence[Slot], undone: "set[Edit] | frozenset[Edit]") -> str:
    parts = [text for slot in slots if (text := slot.old if slot.edit in undone else slot.new)]
    # Either side's last line may lack its end.
    ended = (text if text.endswith("\n") else f"{text}\n" for text in parts[:-1])
    return "".join([*ended, *parts[-1:]])
