"""Mines values that pass from one place in a call to another."""

import math
from collections.abc import Iterator
from typing import Any

from harness_lab.analysis.learn.columns import Column
from harness_lab.analysis.learn.evidence import beats_chance
from harness_lab.analysis.learn.names import is_expression, is_identifier
from harness_lab.analysis.learn.subjects import Subject
from harness_lab.checks.rules.kinds.echo import HOLDS, KEEP_EVERY_ITEM, Echo, How
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.selectors import EACH, KEYS, LINES, opened

FOR_ECHO = 3
FOR_INCLUSION = 5
# Two fields of one output often agree by habit, not by code.
FOR_INNER_ECHO = 10
FOR_COUNT = 5
_MOST_HEADINGS = 12
_TELLING_ORDERS = 200


def echo_rules(subject: Subject) -> Iterator[Rule]:
    for target in subject.outputs:
        if _is_open(target):
            for echo in _copies(target, subject.inputs):
                yield echo
                _note(echo, target)
    for target in subject.outputs:
        if target.pattern[-1] in (EACH, LINES) and not (target.is_counted or target.is_copy):
            yield from _counts(target, subject.inputs)
        if _is_open(target):
            yield from _quotations(target, _quotable(target, subject))
            yield from _inner_copies(target, subject.outputs)


def _quotable(target: Column, subject: Subject) -> list[Column]:
    """That the rows which a search found hold the words of its query is no promise of the tool.

    Nor that a result stands in the code that it came from.
    """
    if not subject.answers_a_model:
        return subject.inputs
    if target.is_single:
        return [c for c in subject.inputs if not any(is_expression(str(v)) for v in c.values)]
    return [column for column in subject.inputs if all(map(is_identifier, column.values))]


def _is_open(column: Column) -> bool:
    return not (column.is_derived or column.is_settled or LINES in column.pattern)


def _note(echo: Echo, target: Column) -> None:
    for column in target.walk() if echo.how != "covers" else ():
        column.is_derived = True
        column.is_copy = echo.how == "equal" or column is not target
    if echo.how in KEEP_EVERY_ITEM and (rows := _enclosing_rows(target)):
        rows.is_counted = True


def _enclosing_rows(column: Column | None) -> Column | None:
    while column is not None and column.pattern[-1] is not EACH:
        column = column.parent
    return column


def _pairs(target: Column, source: Column, how: How) -> dict[int, tuple[Any, Any]]:
    """One pair for each task, or none if the relation fails anywhere."""
    holds, pairs = HOLDS[how], {}
    for position, sources in source.by_sample.items():
        got = target.by_sample.get(position, [])
        if (got or how in KEEP_EVERY_ITEM) and not holds(got, sources):
            return {}
        if got:
            pairs[source.samples[position].task] = (got, sources)
    return pairs


def _is_real(target: Column, source: Column, how: How, needed: int) -> bool:
    pairs = _pairs(target, source, how)
    sources = [given for _, given in pairs.values()]
    if how == "equal" and not _shows_order(target, sources):
        return False
    if how != "equal" and target.is_single and target.holds_only(list):
        return False
    # Nobody hits on the same id twice by luck.
    if how == "equal" and needed == FOR_ECHO and len(pairs) == 2:
        first, second = sources
        return first != second and all(map(is_identifier, first + second))
    # Nor on a whole list of different values, even if every case has that same list.
    is_list = all(len(set(map(repr, given))) >= FOR_ECHO for given in sources)
    if len(pairs) >= FOR_INCLUSION and is_list:
        are_words = all(isinstance(value, str) and len(value) > 2 for value in source.values)
        if how == "equal" or (how == "quotes_in_order" and are_words):
            return True
    return beats_chance(HOLDS[how], pairs, needed)


def _shows_order(target: Column, sources: list[list[Any]]) -> bool:
    """A few short lists come back in the same order from a step that sorts them, too."""
    if target.is_single and not target.holds_only(list):
        return True
    lists = [opened(given[0]) for given in sources] if target.is_single else sources
    orders = math.prod(math.factorial(min(len(items), 6)) for items in lists)
    return orders >= _TELLING_ORDERS


def _copies(target: Column, inputs: list[Column]) -> Iterator[Echo]:
    sources = [column for column in inputs if LINES not in column.pattern]
    sources.sort(key=lambda column: column.name != target.name)
    hows: tuple[How, ...] = ("equal", "reordered", "among", "covers")
    for how in hows:
        needed = FOR_ECHO if how in KEEP_EVERY_ITEM else FOR_INCLUSION
        if source := next((s for s in sources if _is_real(target, s, how, needed)), None):
            yield Echo(at=target.selector, source=source.selector, how=how)
            if how in KEEP_EVERY_ITEM:
                return


def _inner_copies(target: Column, outputs: list[Column]) -> Iterator[Echo]:
    if target.is_derived or not target.holds_only(str):
        return
    are_ids = all(map(is_identifier, target.values))
    others = [
        column
        for column in outputs
        if column is not target and LINES not in column.pattern
        if are_ids or (column.name == target.name and target.is_single)
    ]
    hows: tuple[How, ...] = ("equal", "among")
    for how in hows:
        for source in others:
            is_key = KEYS in (source.pattern[-1], target.pattern[-1])
            if _is_real(target, source, how, FOR_INCLUSION if is_key else FOR_INNER_ECHO):
                if how != "equal" or outputs.index(source) < outputs.index(target):
                    yield Echo(at=target.selector, source=source.selector, how=how)
                return


def _quotations(target: Column, inputs: list[Column]) -> Iterator[Echo]:
    """Input values that an output text quotes, and output values that were read from a text."""
    for source in inputs:
        if LINES in source.pattern or not source.holds_only(str, int, float):
            continue
        for text, quoted in ((target, source), (source, target)):
            if not (text.holds_only(str) and quoted.holds_only(str, int, float)):
                continue
            if _pairs(text, quoted, "covers"):
                continue  # A copy, which was weighed as one.
            hows: tuple[How, ...] = ("quotes_in_order", "quotes")
            if text.is_single and quoted.is_single and all(map(is_identifier, text.values)):
                hows = ("quotes_words", *hows)
            if how := next((h for h in hows if _is_real(text, quoted, h, FOR_ECHO)), None):
                yield Echo(at=text.selector, source=quoted.selector, how=how)
                # Text that is built from the input is as varied as the input. An id is not.
                is_free = how != "quotes_words" and LINES not in target.children
                target.is_derived |= text is not target or is_free
                break


def _counts(target: Column, inputs: list[Column]) -> Iterator[Echo]:
    sources = [c for c in inputs if c.pattern[-1] in (EACH, LINES) and len(c.tasks) >= FOR_COUNT]
    for fit in (_same_count, _first_few):
        for source in sources:
            sizes = [
                (len(target.by_sample.get(position, ())), len(values))
                for position, values in source.by_sample.items()
            ]
            if (
                fitted := fit(sizes, LINES in (target.pattern[-1], source.pattern[-1]))
            ) is not None:
                yield Echo(at=target.selector, source=source.selector, how="count", **fitted)
                target.is_counted = True
                return


def _same_count(sizes: list[tuple[int, int]], is_of_text: bool) -> dict[str, Any] | None:
    plus, *other_gaps = {got - given for got, given in sizes}
    # Lists of one item each are of one size by accident.
    is_telling = len(set(sizes)) > 1 or sizes[0][0] > 1
    is_allowed = plus == 0 or (is_of_text and abs(plus) <= _MOST_HEADINGS)
    return {"plus": plus} if is_telling and is_allowed and not other_gaps else None


def _first_few(sizes: list[tuple[int, int]], is_of_text: bool) -> dict[str, Any] | None:
    most = max(got for got, _ in sizes)
    was_cut = sum(given > most for _, given in sizes) >= FOR_COUNT
    holds = all(got == min(given, most) for got, given in sizes)
    return {"up_to": most} if holds and was_cut and most > 1 and not is_of_text else None
