"""Tells which runs are not independent: repeats, and conversations about one customer.

Twenty runs of one customer say as little about the next customer as one run does.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import islice
from typing import Any

from harness_lab.learn.names import is_identifier, names_an_id
from harness_lab.rules.call_view import CallView
from harness_lab.rules.identity import digest, is_key
from harness_lab.rules.selectors import opened

_PERSON = re.compile(r"(?i)(?:user|customer|account|client|member|patient)[_ -]?id")
_FIRST_IDS = 3
_NEARLY_ALL = 0.9


def group_runs(runs: list[list[CallView]], *, by_customer: bool) -> list[int]:
    """A group number for each run, counted in the order of first appearance."""
    ids = [_first_ids(views) if by_customer else [] for views in runs]
    runs_with = Counter(identity for found in ids for identity in {i for _, i in found})
    persons = {identity for found in ids for is_person, identity in found if is_person}
    varying_steps = _steps_that_vary(runs)

    def key_of(views: list[CallView], found: list[tuple[bool, str]]) -> Hashable:
        # An id that nearly every run has is a constant of the harness, unless it is a person's.
        telling = [
            identity
            for _, identity in found
            if identity in persons or runs_with[identity] < _NEARLY_ALL * len(runs)
        ]
        if telling:
            return max(telling, key=lambda identity: (identity in persons, runs_with[identity]))
        # Only inputs that differ between runs can tell one run from another.
        varying = [view for view in views if view.call.step in varying_steps]
        return tuple(digest(view.question) for view in varying[:1] + varying[-1:])

    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in map(key_of, runs, ids)]


def _steps_that_vary(runs: list[list[CallView]]) -> set[str]:
    """Those whose first call does not get the same input in every run."""
    first: dict[str, Any] = {}
    openings = (view for views in runs for view in views if view.call.index == 0)
    return {
        s.call.step for s in openings if first.setdefault(s.call.step, s.question) != s.question
    }


def _first_ids(views: list[CallView]) -> list[tuple[bool, str]]:
    """What a conversation is about shows in its first tool calls and their results."""
    if not any(view.call.layer == "model" and view.tool_calls for view in views):
        return []
    traffic = [[view.question, view.output] for view in views if view.call.layer == "tool"]
    person = next((found for found in _ids_in(traffic) if found[0]), None)
    return [person] if person else list(islice(_ids_in(traffic), _FIRST_IDS))


def _ids_in(value: Any) -> Iterator[tuple[bool, str]]:
    pending = [("", value)]
    while pending:
        name, part = pending.pop()
        part = opened(part)
        if isinstance(part, dict):
            pending += reversed([(str(key), inner) for key, inner in part.items()])
        elif isinstance(part, list | tuple):
            pending += [(name, inner) for inner in reversed(part)]
        elif is_key(part) and part != "" and (names_an_id(name) or is_identifier(part)):
            yield _PERSON.fullmatch(name) is not None, str(part)
