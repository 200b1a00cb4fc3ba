"""Mines numbers that are sums, products or counts of others."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

from harness_lab.analysis.learn.columns import Column
from harness_lab.analysis.learn.holdout import fit_with_holdout
from harness_lab.analysis.learn.names import names_an_id
from harness_lab.analysis.learn.subjects import Subject
from harness_lab.checks.rules.kinds.sum import How, Sum, computed
from harness_lab.checks.rules.relations import is_number
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.selectors import EACH, LINES

FOR_SUM = 5
_MOST_NUMBERS = 24
_MOST_DECIMALS = 4

Terms = list[list[Column]]
# The number that a step gave, and what the terms come to.
Pair = tuple[float, float]


def sum_rules(subject: Subject) -> Iterator[Rule]:
    targets = numbers_among(subject.outputs)
    for target in targets:
        if target.is_derived or len(target.tasks) < FOR_SUM:
            continue
        others = [column for column in targets if column is not target]
        for columns, numbers in ((subject.inputs, None), (subject.outputs, others)):
            formulas = _formulas(
                target, columns, numbers_among(columns) if numbers is None else numbers
            )
            if rule := next(filter(None, (_fitted(target, *f) for f in formulas)), None):
                target.is_derived = True
                yield rule
                break


def numbers_among(columns: list[Column]) -> list[Column]:
    numeric = [c for c in columns if all(map(is_number, c.values)) and not names_an_id(c.name)]
    return numeric[:_MOST_NUMBERS]


def _formulas(
    target: Column, columns: list[Column], numbers: list[Column]
) -> Iterator[tuple[Terms, How]]:
    """The simplest first."""
    shapes: list[Terms] = [[[number]] for number in numbers]
    for left, right in combinations(numbers, 2):
        if left.parent is right.parent or (left.is_single and right.is_single):
            shapes += [[[left, right]], [[left], [right]]]
    yield from ((terms, "total" if target.is_single else "each") for terms in shapes)
    if target.is_single:
        yield from (([[c]], "count") for c in columns if c.pattern[-1] in (EACH, LINES))


def _fitted(target: Column, terms: Terms, how: How) -> Rule | None:
    pairs: dict[int, list[Pair]] = {}
    anchor: Pair | None = None
    for position, got in target.by_sample.items():
        due = computed([[c.by_sample.get(position, []) for c in term] for term in terms], how)
        if due is None:
            continue
        if len(due) != len(got):
            return None
        for pair in zip(got, due, strict=True):
            anchor = anchor if anchor and anchor[1] else pair
            if not _is_roughly_in_line(pair, anchor):
                return None
            pairs.setdefault(target.samples[position].task, []).append(pair)
    distinct = {got for of_task in pairs.values() for got, _ in of_task}
    if len(pairs) < FOR_SUM or len(distinct) < (2 if how == "count" else FOR_SUM):
        return None
    fitted = fit_with_holdout(pairs, _factor, _fits)
    if fitted is None or (how == "count" and fitted[0] != 1):
        return None
    return Sum(
        at=target.selector,
        terms=[[column.selector for column in term] for term in terms],
        how=how,
        factor=fitted[0],
        tolerance=fitted[1],
    )


def _is_roughly_in_line(pair: Pair, anchor: Pair) -> bool:
    """A quick way out for the many formulas that are nowhere near."""
    left, right = pair[0] * anchor[1], anchor[0] * pair[1]
    return abs(left - right) <= 0.1 * max(abs(left), abs(right)) + 0.02 * abs(anchor[1])


def _factor(pairs: list[Pair]) -> tuple[float, float] | None:
    """The shortest factor that fits, and the least rounding that it needs."""
    got, due = max(pairs, key=lambda pair: abs(pair[1]))
    if not due or not got:
        return None
    in_cents = all(type(g) is int for g, _ in pairs) and abs(got) >= 1000
    tolerances: list[Any] = [1e-6, *[0.011] * (abs(got) >= 5), *[1.0] * in_cents]
    for tolerance in tolerances:
        for decimals in range(_MOST_DECIMALS + 1):
            fitted = (round(got / due, decimals), tolerance)
            if all(_fits(fitted, pair) for pair in pairs):
                return fitted
    return None


def _fits(fitted: tuple[float, float], pair: Pair) -> bool:
    return abs(pair[0] - fitted[0] * pair[1]) <= fitted[1]
