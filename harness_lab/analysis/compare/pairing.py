"""Pairs the items of two lists: calls, messages, lines or rows."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeVar

from harness_lab.core.values.words import words_in

T = TypeVar("T")
# Gives None for an item that it cannot tell.
Key = Callable[[T], Hashable]

_MOST_WEIGHED = 24


def pair_by(old: Sequence[T], new: Sequence[T], keys: Iterable[Key[T]]) -> dict[int, int]:
    """By position in `new`, the position in `old`. Each key pairs what those before it left."""
    twins: dict[int, int] = {}
    for key in keys:
        olds, news = left_over(len(old), len(new), twins)
        if not (olds and news):
            break
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for at in olds:
            waiting[key(old[at])].append(at)
        waiting.pop(None, None)
        for at in news:
            if alike := waiting.get(key(new[at])):
                twins[at] = alike.popleft()
    return twins


def left_over(old_size: int, new_size: int, twins: dict[int, int]) -> tuple[list[int], list[int]]:
    taken = set(twins.values())
    olds = [at for at in range(old_size) if at not in taken]
    return olds, [at for at in range(new_size) if at not in twins]


def pair_nearest(
    old: Sequence[T],
    new: Sequence[T],
    twins: dict[int, int],
    value_of: Callable[[T], Any],
    kind_of: Key[T] = lambda _: True,
) -> dict[int, int]:
    """Adds the rest, each with the one of its kind that shares most words. Ties go by order."""
    olds, news = left_over(len(old), len(new), twins)
    sides: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, (items, places) in enumerate(((old, olds), (new, news))):
        for at in places:
            sides[kind_of(items[at])][side].append(at)
    found = dict(twins)
    for olds, news in sides.values():
        if len(olds) == len(news) == 1:
            found[news[0]] = olds[0]
        elif olds and news:
            before = {at: words_in(value_of(old[at])) for at in olds}
            now = {at: words_in(value_of(new[at])) for at in news}
            found |= _nearest(before, now)
    return found


def _nearest(before: dict[int, frozenset[str]], now: dict[int, frozenset[str]]) -> dict[int, int]:
    olds, weighed = list(before), []
    for rank, (at, words) in enumerate(now.items()):
        middle = rank * len(olds) // len(now)
        for place in range(max(0, middle - _MOST_WEIGHED), min(len(olds), middle + _MOST_WEIGHED)):
            others = before[olds[place]]
            share = len(words & others) / (len(words | others) or 1)
            weighed.append((-share, abs(place - rank), at, olds[place]))
    found: dict[int, int] = {}
    taken = set()
    for _, _, at, twin in sorted(weighed):
        if at not in found and twin not in taken:
            found[at] = twin
            taken.add(twin)
    return found


def is_in_order(twins: dict[int, int]) -> bool:
    places = [twin for _, twin in sorted(twins.items())]
    return places == sorted(places)
