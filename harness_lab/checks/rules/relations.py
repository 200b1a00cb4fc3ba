"""How one value can follow from another, each relation defined once.

A learned rule demands that a relation holds. `compare` tests whether it holds as often as before.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import pairwise
from typing import Any

from harness_lab.core.records.finding import Objection
from harness_lab.core.values.compare import first_difference, same
from harness_lab.core.values.describe import brief
from harness_lab.core.values.facts import facts_in

Values = list[Any]


def equal(left: Any, right: Any) -> bool:
    """As JSON sees it: 1 is 1.0. Floats may differ by rounding."""
    return bool(left == right) or same(left, right)


def strays(values: Values, others: Values) -> Values:
    """The values that are not among the others."""
    try:
        known: Any = set(others)
        return [value for value in values if value not in known]
    except TypeError:
        return [value for value in values if value not in others]


def changed(path: Any, value: Any, expected: Any, origin: str) -> Objection:
    inner, value, expected = first_difference(value, expected) or ((), value, expected)
    actual, due = brief(value), brief(expected)
    return Objection.at(
        path + inner, f"{actual}, but {origin} has {due}", expected=due, actual=actual
    )


def unquoted(texts: Values, sources: Values, *, in_order: bool) -> Values:
    """The sources that the texts do not hold. Case does not count."""
    folded = [str(text).casefold() for text in texts]
    if in_order and len(texts) > 1:
        if len(texts) != len(sources):
            return sources
        return [s for s, text in zip(sources, folded, strict=True) if spelt(s) not in text]
    text, position = "\n".join(folded), 0
    for source in sources:
        found = text.find(spelt(source), position)
        if found < 0:
            return [source]
        position = found + len(spelt(source)) if in_order else 0
    return []


def spelt(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).casefold()


def out_of_order(values: Sequence[Any], *, falling: bool) -> list[int]:
    """The place of each value that should have come before the one that it follows."""
    pairs = enumerate(pairwise(values), 1)
    return [at for at, (before, value) in pairs if (value > before if falling else value < before)]


def lost_facts(given: Iterable[Any], kept: Container[Any]) -> set[Any]:
    """The ids or numbers that are not among those kept. With the sides swapped, the invented."""
    return {fact for fact in given if fact not in kept and str(fact).lower() not in kept}


def is_number(value: Any) -> bool:
    # Beyond this, an integer has no float.
    return type(value) in (int, float) and abs(value) < 1e150


# What rounding to cents may cost.
CENT = 0.00501


_RUN = re.compile(r"[A-Za-z0-9]+")
_LONG_NUMBER = 1e6

Forms = dict[str, set[str]]


def facts_by_form(value: Any) -> Forms:
    """`number`, `long number`, `address`, or an id's outline: `a-9` for `ORD-17`, `x` for `T4`."""
    ids, numbers = facts_in(value)
    forms: Forms = defaultdict(set)
    for token in ids:
        forms["address" if "@" in token else _RUN.sub(_outline, token)].add(token)
    for number in numbers:
        forms["number" if number < _LONG_NUMBER else "long number"].add(f"{number:.15g}")
    return dict(forms)


def facts_of(value: Any) -> set[str]:
    """All of them, in small letters, with the pieces of each id: `17` is found in `ORD-17`."""
    facts = {fact.lower() for found in facts_by_form(value).values() for fact in found}
    return facts | {piece for fact in facts for piece in _RUN.findall(fact)}


def _outline(run: re.Match[str]) -> str:
    return "9" if run[0].isdigit() else "a" if run[0].isalpha() else "x"
