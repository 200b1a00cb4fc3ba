"""How likely an edit is to be the cause. It orders experiments and suspects, and proves nothing."""

import ast
import copy
import os
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache

from harness_lab.analysis.blame.edits import Edit, Manner, Unit
from harness_lab.analysis.blame.grouping import by_statement, by_unit, with_their_variables
from harness_lab.analysis.blame.lines import WORD, text_of, words_in
from harness_lab.analysis.blame.mixing import Mixer, is_an_addition
from harness_lab.analysis.blame.outline import FUNCTIONS, Block, Kind
from harness_lab.analysis.blame.reach import Reach
from harness_lab.analysis.blame.sources import ChangedFile
from harness_lab.analysis.blame.statements import lines_not_run
from harness_lab.analysis.compare.incident import Incident

RAN = 1.0
_NEAR_WHAT_RAN = 0.3
_ONLY_LOADED = 0.05
_UNUSED = 0.002
_SHORTEST_WORD = 4
_MOST_WORDS = 3
_MOST_HUNCHES = 4


class WhatRan:
    """Weighs the edits of a change by a replay's reach."""

    def __init__(self, mixer: Mixer, reach: Reach) -> None:
        self._reach = reach
        self.idle_lines, self.weight = cache(self._idle_lines), cache(self._weight)
        in_place = [edit for edit in mixer.edits if edit.manner in (Manner.LINES, Manner.REPLACED)]
        added = [edit for edit in mixer.edits if is_an_addition(edit)]
        removed = [e for e in mixer.edits if e.manner is Manner.REMOVED or e.file.new is None]
        # Undoing the code that uses a helper undoes the helper too.
        self._helpers = mixer.needed_by(in_place, added, is_new=True)
        self._helpers |= mixer.needed_by(in_place, removed, is_new=False)

    def _idle_lines(self, file: ChangedFile) -> set[int]:
        """Known for the user's Python alone."""
        if not self._reach.is_known or file.package or not file.name.endswith(".py"):
            return set()
        return lines_not_run(text_of(file.new or b""), self._reach.lines_in(file.path))

    def may_have_run(self, file: ChangedFile, block: Block) -> bool:
        """Only of a Python function can we tell."""
        node = block.node
        return not isinstance(node, FUNCTIONS) or self._reach.may_have_entered(file.path, node)

    def _weight(self, edit: Edit) -> float:
        file, block = edit.file, edit.unit.block
        is_traced = file.package or file.name.endswith(".py")
        if edit in self._helpers or (is_traced and not self._reach.may_have_used(file.path)):
            return _UNUSED
        if block is None:
            return RAN if self._reach.may_have_used(file.path) else _NEAR_WHAT_RAN
        if block.kind is Kind.IMPORT and edit.manner in (Manner.ADDED, Manner.REMOVED):
            return _UNUSED
        idle = self.idle_lines(file)
        is_idle = all(line.number in idle for line in edit.new) if edit.new else False
        if block.kind is not Kind.FUNCTION:
            return _ONLY_LOADED if file.package or is_idle else RAN
        if edit.unit.new is None:
            return _ONLY_LOADED
        if not self.may_have_run(file, block):
            # A tool's signature and docstring go to the model, though it is never called.
            return _UNUSED if file.package or is_idle else _NEAR_WHAT_RAN
        if file.package and _differs_only_in_words(edit.unit):
            return _ONLY_LOADED
        return _NEAR_WHAT_RAN if is_idle else RAN


@cache
def _differs_only_in_words(unit: Unit) -> bool:
    """In its docstring and annotations."""
    if not (unit.old and unit.old.node and unit.new and unit.new.node):
        return False
    return _bare(unit.old.node) == _bare(unit.new.node)


def _bare(function: ast.stmt) -> str:
    function = copy.deepcopy(function)
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, FUNCTIONS):
            node.returns, node.body = None, node.body[bool(ast.get_docstring(node)) :]
    return ast.dump(function)


class Likelihood:
    """For one incident. An edit counts more for each word that moved both in it and in the run.

    `raised_in` are the functions and places of a traceback. They count as such words.
    """

    def __init__(self, ran: WhatRan, incident: Incident, raised_in: Collection[str] = ()) -> None:
        self._ran, self._words = ran, _words_of(incident).union(raised_in)
        self.shared_words = cache(self._shared_words)

    def __call__(self, edits: Sequence[Edit]) -> float:
        return sum(max(map(self.of_an_edit, own)) for own in by_unit(edits))

    def of_an_edit(self, edit: Edit) -> float:
        return self._ran.weight(edit) * (1 + min(len(self.shared_words(edit)), _MOST_WORDS))

    def hunches(self, edits: Sequence[Edit]) -> list[list[Edit]]:
        """Statements that ran, hold such a word, and need no variable that only one side has."""
        likely = {edit for edit in edits if self.of_an_edit(edit) > RAN}
        holders = Counter(word for edit in likely for word in self.shared_words(edit))
        found: list[list[Edit]] = []
        for own in by_unit(edits):
            if not likely.isdisjoint(own):
                joined = with_their_variables(own)
                found += [g for g in by_statement(own) if g in joined and not likely.isdisjoint(g)]

        def rank(statement: list[Edit]) -> tuple[int, int]:
            """By its rarest word, and then by its size."""
            words = (word for edit in likely & {*statement} for word in self.shared_words(edit))
            return min(holders[word] for word in words), sum(
                len(e.old) + len(e.new) for e in statement
            )

        found.sort(key=rank)
        return found[:_MOST_HUNCHES]

    def _shared_words(self, edit: Edit) -> set[str]:
        files = str(edit.file.path), os.path.relpath(edit.file.path)
        places = {f"{file}:{line.number}" for file in files for line in edit.new}
        return self._words & (places | (words_in(edit.old) ^ words_in(edit.new)))


def _words_of(incident: Incident) -> set[str]:
    words: set[str] = set()
    for example in incident.examples:
        before, after = (set(WORD.findall(side or "")) for side in (example.before, example.after))
        words |= before ^ after
    return {word for word in words if len(word) >= _SHORTEST_WORD}
