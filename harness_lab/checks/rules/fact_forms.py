"""Sorts ids and numbers by form, since a step may keep order ids and rightly drop addresses."""

import re
from collections import defaultdict
from typing import Any

from harness_lab.core.values.facts import facts_in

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
