"""Groups edits that are likely to work only together, from coarse to fine."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import zip_longest

from harness_lab.analysis.blame.edits import Edit, Manner, Unit, text_with
from harness_lab.analysis.blame.lines import (
    Language,
    lines_of,
    names_bound_in,
    names_in,
    variables_in,
)
from harness_lab.analysis.blame.outline import (
    FUNCTIONS,
    Block,
    Kind,
    depth_after,
    indent_of,
    parsed,
)
from harness_lab.analysis.blame.search import Level

_CLAUSE = re.compile(r"\s*(else|elif|except|finally)\b")

Groups = list[list[Edit]]


def with_their_callers(edits: Sequence[Edit]) -> Groups:
    """Units, joined where one calls another whose parameters or fields changed."""
    units = by_unit(edits)
    changed = {name for group in units if (name := _changed_interface(group[0]))}

    def ties(group: list[Edit]) -> Iterable[str]:
        own = _changed_interface(group[0])
        is_an_edit = group[0].manner is Manner.LINES
        named = names_in(x for e in group for x in (*e.old, *e.new)) if is_an_edit else set()
        return changed.intersection([*named, own])

    return _joined(units, ties)


def by_unit(edits: Sequence[Edit]) -> Groups:
    groups: dict[Unit, list[Edit]] = defaultdict(list)
    for edit in edits:
        groups[edit.unit].append(edit)
    return list(groups.values())


def with_their_variables(edits: Sequence[Edit]) -> Groups:
    """Statements, joined where they share a name that only one side of their unit has."""
    groups = []
    for own in by_unit(edits):
        local = variables_of(own, is_new=True) | variables_of(own, is_new=False)
        groups += _joined(by_statement(own), partial(_used_among, local))
    return groups


def _used_among(variables: set[str], edits: list[Edit]) -> set[str]:
    return variables & variables_in(line for edit in edits for line in (*edit.old, *edit.new))


def variables_of(edits: Sequence[Edit], *, is_new: bool) -> set[str]:
    """Those that these edits of one unit bind on one side, and that the other side lacks."""
    unit = edits[0].unit
    other = unit.old if is_new else unit.new
    own = [line for edit in edits for line in (edit.new if is_new else edit.old)]
    theirs = other.lines if other else [x for e in edits for x in (e.old if is_new else e.new)]
    return (names_bound_in(own) & variables_in(own)) - variables_in(theirs)


def by_statement(edits: Sequence[Edit]) -> Groups:
    """The shortest runs of edits whose undoing leaves the syntax whole."""
    groups: Groups = []
    for own in by_unit(edits):
        unit = own[0].unit
        can_be_checked = len(own) > 1 and _is_whole(unit, [])
        groups += _whole_runs(unit, own) if can_be_checked else [[edit] for edit in own]
    return groups


def _whole_runs(unit: Unit, edits: list[Edit]) -> Groups:
    runs: Groups = []
    rest: list[Edit] = []
    for edit, following in zip_longest(edits, edits[1:]):
        rest = [*rest, edit]
        if not (following and _is_inside(following, rest)) and _is_whole(unit, rest):
            runs, rest = [*runs, rest], []
    while rest and runs and not _is_whole(unit, rest):
        rest = runs.pop() + rest
    return [*runs, rest] if rest else runs


_DOWN_TO_UNITS = (Level(with_their_callers), Level(by_unit))
LEVELS = (*_DOWN_TO_UNITS, Level(with_their_variables, 8), Level(by_statement, 4))
# In a package it is mostly enough to know the function.
LEVELS_OF_PACKAGES = (*_DOWN_TO_UNITS, Level(with_their_variables, 2), Level(by_statement, 1))


def _is_inside(edit: Edit, run: list[Edit]) -> bool:
    """A new `if` comes with its body, also where the text would parse without that line."""
    if run[0].old or not edit.new or run[0].unit.block is None:
        return False
    opening, line = run[0].new[0], edit.new[0]
    is_a_clause = indent_of(line) == indent_of(opening) and _CLAUSE.match(line.code)
    return opening.code.rstrip().endswith(":") and bool(
        indent_of(line) > indent_of(opening) or is_a_clause
    )


def _is_whole(unit: Unit, undone: list[Edit]) -> bool:
    text, language = text_with(unit.slots, set(undone)), Language.of(unit.file.name)
    if language is Language.PYTHON:
        return parsed(f"if 1:\n{text}" if unit.block and unit.block.owner else text) is not None
    if language is Language.JAVASCRIPT:
        return not depth_after(lines_of(text, language))
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _changed_interface(edit: Edit) -> str | None:
    """The name by which callers know it."""
    old, new, block = edit.unit.old, edit.unit.new, edit.unit.block
    if block is None:
        return None
    owner = block.owner.rpartition(".")[2]
    if block.kind is Kind.VALUE:
        return owner if owner and not (old and new) else None
    if old and new and block.kind is Kind.FUNCTION and _parameters(old) != _parameters(new):
        return owner if block.name in ("__init__", "constructor") else block.name
    return None


def new_parameters(unit: Unit) -> set[str]:
    if not (unit.old and unit.new and unit.old.kind is unit.new.kind is Kind.FUNCTION):
        return set()
    return {*_parameters(unit.new)} - {*_parameters(unit.old)}


def _parameters(block: Block) -> list[str]:
    if not isinstance(block.node, FUNCTIONS):
        return sorted(names_in(block.lines[:1]))
    names = (node.arg for node in ast.walk(block.node.args) if isinstance(node, ast.arg))
    return [type(block.node).__name__, *names]


def _joined(groups: Groups, ties: Callable[[list[Edit]], Iterable[str]]) -> Groups:
    """Groups that share a tie become one. The edits stay in their order."""
    leader = list(range(len(groups)))

    def leader_of(at: int) -> int:
        while leader[at] != at:
            at = leader[at]
        return at

    first_with: dict[str, int] = {}
    for at, group in enumerate(groups):
        for tie in ties(group):
            leader[leader_of(at)] = leader_of(first_with.setdefault(tie, at))
    joined: dict[int, list[Edit]] = defaultdict(list)
    for at, group in enumerate(groups):
        joined[leader_of(at)] += group
    return list(joined.values())
