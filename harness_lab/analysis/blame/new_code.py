"""Finds the new code that a guilty edit relies on.

A new helper has no old version to go back to. An experiment can only undo the line that calls it,
though the fault may lie in either.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from harness_lab.analysis.blame.edits import Edit, Manner
from harness_lab.analysis.blame.grouping import by_statement, by_unit, new_parameters, variables_of
from harness_lab.analysis.blame.likelihood import WhatRan
from harness_lab.analysis.blame.lines import (
    Language,
    Line,
    joined,
    names_bound_in,
    names_in,
    variables_in,
)
from harness_lab.analysis.blame.mentions import Mentions
from harness_lab.analysis.blame.mixing import Mixer, is_an_addition
from harness_lab.analysis.blame.outline import FUNCTIONS, Block, Kind, outline_of
from harness_lab.analysis.blame.sources import ChangedFile
from harness_lab.core.files.revisions import hunks

_KEY = re.compile(r"""[\s-]*["']?(\w+)["']?\s*[:=]\s*[^\s{\[|>]""")
# What changes in a line when it moves into another module or class.
_OF_ITS_HOME = re.compile(r"^\s*(export )?|\b(self|this)\.")
_LONGEST_WHOLE_TABLE = 6


class Helper(NamedTuple):
    """A new definition, or with no `block` a new file of text."""

    file: ChangedFile
    block: Block | None


def with_earlier_statements(guilty: Iterable[Edit], mixer: Mixer) -> list[Edit]:
    """Also the edits before them that prepare a variable which they have begun to read."""
    found = set(guilty)
    for own in by_unit(mixer.edits):
        if len(own) > 1 and not found.isdisjoint(own):
            fresh, wanted = variables_of(own, is_new=True), set[str]()
            for statement in reversed(by_statement(own)):
                lines = [line for edit in statement for line in edit.new]
                # It may fill a new list as well as bind it.
                if wanted & (names_bound_in(lines) | (fresh & variables_in(lines))):
                    found.update(statement)
                if not found.isdisjoint(statement):
                    read_before = variables_in(line for edit in statement for line in edit.old)
                    wanted |= variables_in(lines) - read_before
    return [edit for edit in mixer.edits if edit in found]


def across_new_parameters(guilty: Sequence[Edit], mixer: Mixer) -> list[Edit]:
    """The callers that fill a new parameter which they read, or the lines that read what they pass.

    Either end may be the wrong one, and neither works without the other.
    """
    in_place, found = [edit for edit in mixer.edits if edit.manner is Manner.LINES], set[Edit]()
    for own in by_unit(in_place):
        unit = own[0].unit
        if unit.new is None or not (parameters := new_parameters(unit)):
            continue
        is_made = unit.new.name in ("__init__", "constructor")
        name = unit.new.owner.rpartition(".")[2] if is_made else unit.new.name
        readers = [edit for edit in own if parameters & variables_in(edit.new)]
        callers = [
            edit
            for edit in in_place
            if edit.unit is not unit and edit.unit.new and name in names_in(edit.unit.new.lines)
            if names_in(edit.new) & {name, *parameters}
        ]
        for one, other in ((readers, callers), (callers, readers)):
            found.update(other if any(edit in guilty for edit in one) else ())
    return [edit for edit in in_place if edit in found and edit not in guilty]


class NewCode:
    def __init__(self, mixer: Mixer, ran: WhatRan) -> None:
        self._mixer, self._ran = mixer, ran
        self._helpers = [each for edit in mixer.edits for each in self._helpers_in(edit)]

    def _helpers_in(self, edit: Edit) -> Iterator[Helper]:
        if edit.manner is Manner.ADDED:
            yield Helper(edit.file, edit.unit.new)
        elif is_an_addition(edit):
            blocks = outline_of(self._mixer.lines(edit.file), Language.of(edit.file.name))
            if blocks is None:
                yield Helper(edit.file, None)
            yield from (Helper(edit.file, block) for block in blocks or ())

    def used_by(self, edits: Sequence[Edit]) -> tuple[list[Helper], Mentions]:
        """Those that ran, the nearest first."""
        mentions, used, offered = Mentions(), list[Helper](), self._helpers
        for edit in edits:
            mentions.add(edit.file, edit.new)
        while found := [helper for helper in offered if self._is_used(helper, mentions)]:
            offered = [helper for helper in offered if helper not in found]
            for file, block in found:
                if block and block.members:
                    offered += [Helper(file, member) for member in block.members]
                    mentions.names |= _implied_members(block, mentions)
                is_a_table = block is not None and block.kind is Kind.VALUE
                mentions.add(file, block.head if block else (), is_a_table=is_a_table)
            used += found
        return used, mentions

    def _is_used(self, helper: Helper, mentions: Mentions) -> bool:
        file, block = helper
        if block is None:
            return mentions.has_file(file)
        return mentions.has_block(file, block) and self._ran.may_have_run(file, block)

    def lines_behind(self, guilty: Sequence[Edit]) -> Iterator[tuple[Helper, list[Line]]]:
        """Without those that did not run, or that the old code had word for word."""
        undone = self._mixer.really_undone(guilty)
        old = [line for edit in self._mixer.edits if edit in undone for line in self._old(edit)]
        helpers, mentions = self.used_by(guilty)
        for helper in helpers:
            file, block = helper
            if block is None:
                text = joined(old)
                lines = [x for x in self._mixer.lines(file) if x.text.strip() not in text]
            elif block.kind is Kind.IMPORT:
                continue
            else:
                idle = self._ran.idle_lines(file)
                lines = [line for line in _not_among(old, block.head) if line.number not in idle]
                lines = [line for line in lines if line.number not in _comment_of(block)] or lines
            if block is None or block.kind is Kind.VALUE:
                lines = _entries_in_use(lines, mentions)
            if lines := [line for line in lines if line.code.strip(" \t\r\n()[]{},;")]:
                yield helper, lines

    def _old(self, edit: Edit) -> Sequence[Line]:
        is_whole = edit.manner is Manner.WHOLE_FILE
        return self._mixer.lines(edit.file, is_new=False) if is_whole else edit.old


def _implied_members(block: Block, mentions: Mentions) -> set[str]:
    """A class none of whose members is named is handed to other code, which may use them all."""
    names = {member.name for member in block.members if member.name}
    implied = {name for name in names if name.startswith("__") or name == "constructor"}
    return implied if (names - implied) & mentions.names else names


def _not_among(old: Sequence[Line], new: Sequence[Line]) -> list[Line]:
    before, now = ([_OF_ITS_HOME.sub("", x.meaning) for x in side] for side in (old, new))
    return [new[at] for _, came in hunks(before, now) for at in came]


def _comment_of(block: Block) -> range:
    """The docstring of a plain function. That of a tool is a part of the prompt."""
    node = block.node
    if isinstance(node, FUNCTIONS) and not node.decorator_list and ast.get_docstring(node):
        return range(node.body[0].lineno, (node.body[0].end_lineno or 0) + 1)
    return range(0)


def _entries_in_use(lines: list[Line], mentions: Mentions) -> list[Line]:
    """Of a long table of settings, those that the code asks for by name."""
    keys = {line: found[1] for line in lines if (found := _KEY.match(line.text))}
    if len(lines) <= _LONGEST_WHOLE_TABLE or 2 * len(keys) < len(lines):
        return lines
    return [line for line in keys if keys[line] in mentions.asked] or lines
