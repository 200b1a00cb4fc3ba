"""Mines values that pass from one place in a call to another."""

from collections.abc import Iterator
from typing import Any

from harness_lab.checks.rules.echo import HOLDS, Echo, How
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.selectors import EACH, KEYS, LINES
from harness_lab.learn.columns import Column
from harness_lab.learn.evidence import beats_chance
from harness_lab.learn.names import is_identifier
from harness_lab.learn.subjects import Subject

FOR_ECHO = 3
FOR_INCLUSION = 5
# Two fields of one output often agree by habit, not by code.
FOR_INNER_ECHO = 10
FOR_COUNT = 5
_MOST_HEADINGS = 12


def echo_rules(subject: Subject) -> Iterator[Rule]:
    copied: set[Column] = set()
    counted: set[Column | None] = set()
    for target in subject.outputs:
        if target.parent in copied:
            copied.add(target)
        elif LINES not in target.pattern:
            for echo in _copies(target, subject.inputs):
                yield echo
                if echo.how != "covers":
                    target.mark_derived()
                    copied.add(target)
                if echo.how in ("equal", "reordered"):
                    counted.add(_enclosing_rows(target))
    for rows in filter(None, counted):
        rows.is_derived = True
    for target in subject.outputs:
        if target.pattern[-1] in (EACH, LINES) and not (target in counted or target.is_derived):
            yield from _counts(target, subject.inputs)
        if target not in copied and LINES not in target.pattern:
            yield from _quotations(target, subject.inputs)
            yield from _inner_copies(target, subject.outputs)


def _enclosing_rows(column: Column | None) -> Column | None:
    while column is not None and column.pattern[-1] is not EACH:
        column = column.parent
    return column


def _pairs(target: Column, source: Column, how: How) -> dict[int, tuple[Any, Any]]:
    """One pair for each group, or none if the relation fails anywhere."""
    holds, pairs = HOLDS[how], {}
    for position, sources in source.by_sample.items():
        got = target.by_sample.get(position, [])
        if not holds(got, sources):
            return {}
        if got:
            pairs[source.samples[position].group] = (got, sources)
    return pairs


def _is_real(target: Column, source: Column, how: How, needed: int) -> bool:
    pairs = _pairs(target, source, how)
    # Nobody hits on the same id twice by luck.
    if how == "equal" and needed == FOR_ECHO and len(pairs) == 2:
        first, second = (got for got, _ in pairs.values())
        return first != second and all(map(is_identifier, first + second))
    # Nor on a whole list of different values, even if every case has that same list.
    is_list = all(len(set(map(repr, given))) >= FOR_ECHO for _, given in pairs.values())
    if how in ("equal", "quotes_in_order") and is_list and len(pairs) >= FOR_INCLUSION:
        if how == "equal" or all(
            isinstance(value, str) and len(value) > 2 for value in source.values
        ):
            return True
    return beats_chance(HOLDS[how], pairs, needed)


def _copies(target: Column, inputs: list[Column]) -> Iterator[Echo]:
    sources = sorted(
        (c for c in inputs if LINES not in c.pattern), key=lambda c: c.name != target.name
    )
    hows: tuple[How, ...] = ("equal", "reordered", "among", "covers")
    for how in hows:
        needed = FOR_ECHO if how == "equal" else FOR_INCLUSION
        if source := next((s for s in sources if _is_real(target, s, how, needed)), None):
            yield Echo(at=target.selector, source=source.selector, how=how)
            if how in ("equal", "reordered"):
                return


def _inner_copies(target: Column, outputs: list[Column]) -> Iterator[Echo]:
    if target.is_derived or not all(map(is_identifier, target.values)):
        return
    others = [column for column in outputs if column is not target and LINES not in column.pattern]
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
            hows: tuple[How, ...] = ("quotes_in_order", "quotes")
            if how := next((h for h in hows if _is_real(text, quoted, h, FOR_INCLUSION)), None):
                yield Echo(at=text.selector, source=quoted.selector, how=how)
                # Text that is built from the input is as varied as the input.
                target.is_derived |= text is not target or LINES not in target.children
                break


def _counts(target: Column, inputs: list[Column]) -> Iterator[Echo]:
    for source in inputs:
        if source.pattern[-1] not in (EACH, LINES) or len(source.groups) < FOR_COUNT:
            continue
        sizes = {
            (len(target.by_sample.get(position, ())), len(values))
            for position, values in source.by_sample.items()
        }
        gaps = {got - given for got, given in sizes}
        if len(gaps) != 1:
            continue
        plus = gaps.pop()
        is_of_text = LINES in (target.pattern[-1], source.pattern[-1])
        # Where the size never varied, only the very same size is more than an accident.
        is_telling = len(sizes) > 1 or (min(sizes)[0] > 1 and (plus == 0 or is_of_text))
        if is_telling and (plus == 0 or (is_of_text and abs(plus) <= _MOST_HEADINGS)):
            yield Echo(at=target.selector, source=source.selector, how="count", plus=plus)
            target.is_derived = True
            return
