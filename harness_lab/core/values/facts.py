"""The ids and numbers in a value: the parts that a rewording must not change."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from harness_lab.core.values.moments import is_moment
from harness_lab.core.values.notation import data_in
from harness_lab.core.values.plain import to_plain

# ASCII only, since some scripts put no space between a word and a number.
_TOKEN = re.compile(r"[A-Za-z0-9_]++(?:(?:[-.@+:]|(?<=\d),(?=\d{3}(?!\d)))[A-Za-z0-9_]++)*+")
_NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+|0|[1-9]\d{0,14})(\.\d+)?(?:[a-z]{1,3}|[KMGT]B?)?")
_DIGIT = re.compile(r"\d")
_SHORTEST_ID = 4
_LONGEST_CACHED = 1 << 14


class Facts(NamedTuple):
    """`ids` are tokens such as `ORD-17`, `u_42` or an email address. `numbers` have no sign."""

    ids: frozenset[str]
    numbers: frozenset[float]

    @property
    def together(self) -> frozenset[str | float]:
        return self.ids | self.numbers


def facts_in(value: Any) -> Facts:
    """Looks in prose, in keys, and in data written as text. Dates and times are neither."""
    ids: set[str] = set()
    numbers: set[float] = set()
    for leaf in _leaves(to_plain(value)):
        if isinstance(leaf, str):
            found = _cached(leaf) if len(leaf) <= _LONGEST_CACHED else _facts_in_text(leaf)
            ids |= found.ids
            numbers |= found.numbers
        elif type(leaf) in (int, float) and abs(leaf) < 1e150:
            numbers.add(float(abs(leaf)))
    return Facts(frozenset(ids), frozenset(numbers))


def _leaves(value: Any) -> Iterator[Any]:
    pending = [value]
    while pending:
        part = data_in(pending.pop())
        if isinstance(part, dict):
            yield from part
            pending += part.values()
        elif isinstance(part, list):
            pending += part
        else:
            yield part


def _facts_in_text(text: str) -> Facts:
    ids, numbers = set(), set()
    for token in _TOKEN.findall(text):
        if token.isalpha() or is_moment(token):
            continue
        if number := _NUMBER.fullmatch(token):
            numbers.add(float(number[1].replace(",", "") + (number[2] or "")))
        elif len(token) >= _SHORTEST_ID and ("@" in token or _DIGIT.search(token)):
            ids.add(token)
    return Facts(frozenset(ids), frozenset(numbers))


_cached = lru_cache(maxsize=4096)(_facts_in_text)
