"""What leaves a program: its requests, its effects and its output. Tells where a trial's differ.

The difference is the harm of a fault. It is never an alarm.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import takewhile
from operator import and_, eq
from typing import Any, Literal, NamedTuple

from harness_lab.sweep.engine.steady import Clock

Kind = Literal["printed", "effects", "requests"]
KINDS: tuple[Kind, ...] = ("printed", "effects", "requests")
_TOKEN = re.compile(r"((?:\\[nrt])|\w+(?:[-.:+]\w+)*)")
# In a run, an item stands at most this far from the one that another run has for it.
_NEARBY = 16


class Item(NamedTuple):
    """One line, row or request. Only items of one `place` can stand for each other."""

    kind: Kind
    place: str
    text: str


def items_of_effects(effects: dict[str, Any]) -> Iterator[Item]:
    for place, effect in effects.items():
        yield from (Item("effects", place, text) for text in _flat(place, effect))


def _flat(path: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key, part in value.items():
            yield from _flat(f"{path} {key}", part)
    else:
        for part in value if isinstance(value, list) and value else [value]:
            yield f"{path}: {json.dumps(part, ensure_ascii=False, default=str)}"


def words_in(text: str) -> set[str]:
    return set(_TOKEN.findall(text))


class _Pattern:
    """An item that is not the same in all clean runs, with the words that are."""

    def __init__(self, item: Item) -> None:
        self.item, self.parts, self.runs = item, _TOKEN.split(item.text), 1
        self._varying: set[int] = set()
        # Where even the number of words varies: how many are steady at each end.
        self._ends: tuple[int, int] | None = None

    def likeness(self, parts: list[str]) -> int:
        if len(parts) == len(self.parts):
            return sum(map(eq, parts, self.parts))
        return sum(self._shared_ends(parts))

    def add(self, parts: list[str]) -> None:
        self.runs += 1
        if len(parts) == len(self.parts):
            self._varying.update(self._differences(parts))
        else:
            ends = self._shared_ends(parts)
            head, tail = map(min, zip(ends, self._ends or ends, strict=True))
            self._ends = head, tail

    def fits(self, parts: list[str], damaged: Collection[str]) -> bool:
        """A word that the fault itself made is no fresh id."""
        own = self.parts
        if self._ends is not None:
            (head, tail), shift = self._ends, len(parts) - len(own)
            if len(parts) < head + tail:
                return False
            parts = [*parts[:head], *own[head : len(own) - tail], *parts[len(own) - tail + shift :]]
        if len(parts) != len(own):
            return False
        return all(
            at in self._varying and parts[at] not in damaged for at in self._differences(parts)
        )

    def _differences(self, parts: list[str]) -> Iterator[int]:
        return (at for at, (a, b) in enumerate(zip(parts, self.parts, strict=True)) if a != b)

    def _shared_ends(self, parts: list[str]) -> tuple[int, int]:
        head = len(list(takewhile(bool, map(eq, parts, self.parts))))
        rests = reversed(parts[head:]), reversed(self.parts[head:])
        return head, len(list(takewhile(bool, map(eq, *rests))))


class Departure(NamedTuple):
    """The items that no clean run has, by their positions, and those that every clean run has."""

    new: dict[int, Item]
    gone: list[Item]


class Usual:
    """What clean runs leave behind. A word that differs among them may be anything."""

    def __init__(self, clean: Sequence[list[Item]], clock: Clock) -> None:
        self._shown = clean[0]
        self._timeless = lru_cache(maxsize=4 * len(clean[0]) + 64)(clock.removed_from)
        runs = [list(map(self._without_clock, items)) for items in clean]
        self._timeless_shown, self._runs = runs[0], len(runs)
        self._steady = reduce(and_, map(Counter, runs))
        self._patterns: dict[tuple[str, str], list[_Pattern]] = defaultdict(list)
        for items in runs:
            varying = defaultdict(list)
            for item in self._unsteady(items, self._steady.copy()).values():
                varying[item.kind, item.place].append(item)
            for key, own in varying.items():
                _merge(self._patterns[key], own)

    def departure(self, items: list[Item], damaged: Collection[str] = ()) -> Departure:
        left, new = self._steady.copy(), {}
        unused = {key: list(patterns) for key, patterns in self._patterns.items()}
        for at, item in self._unsteady(list(map(self._without_clock, items)), left).items():
            patterns = unused.get((item.kind, item.place), [])
            if (pattern := _fitting(patterns, item, damaged)) is None:
                new[at] = items[at]
            else:
                patterns.remove(pattern)
        lacking = (p.item for own in unused.values() for p in own if p.runs == self._runs)
        return Departure(new, [*left.elements(), *lacking])

    def has(self, item: Item, damaged: Collection[str] = ()) -> bool:
        """Whether a clean run has its like, however often."""
        item = self._without_clock(item)
        patterns = self._patterns.get((item.kind, item.place), [])
        return item in self._steady or _fitting(patterns, item, damaged) is not None

    def shown(self, departure: Departure) -> dict[str, list[str]]:
        """A clean run's items, with the new ones in place of those that are gone."""
        gone, new = Counter(departure.gone), list(departure.new.values())
        shown: dict[str, list[str]] = {kind: [] for kind in KINDS}
        for item, timeless in zip(self._shown, self._timeless_shown, strict=True):
            if not gone[timeless]:
                shown[item.kind].append(item.text)
                continue
            gone[timeless] -= 1
            if twin := next((each for each in new if each[:2] == item[:2]), None):
                new.remove(twin)
                shown[item.kind].append(twin.text)
        for item in new:
            shown[item.kind].append(item.text)
        return shown

    def _without_clock(self, item: Item) -> Item:
        return item._replace(text=self._timeless(item.text))

    @staticmethod
    def _unsteady(items: list[Item], steady: Counter[Item]) -> dict[int, Item]:
        """Takes the others out of `steady`."""
        found = {}
        for at, item in enumerate(items):
            if steady[item] > 0:
                steady[item] -= 1
            else:
                found[at] = item
        return found


def _fitting(patterns: list[_Pattern], item: Item, damaged: Collection[str]) -> _Pattern | None:
    parts = _TOKEN.split(item.text) if patterns else []
    return next((each for each in patterns if each.fits(parts, damaged)), None)


def _merge(patterns: list[_Pattern], items: list[Item]) -> None:
    """Adds one more run's items to the patterns that are most like them."""
    parts = [_TOKEN.split(item.text) for item in items]
    pairs = (
        (-patterns[known].likeness(parts[at]), abs(known - at), known, at)
        for at in range(len(items))
        for known in range(max(0, at - _NEARBY), min(len(patterns), at + _NEARBY))
    )
    taken, placed = set[int](), set[int]()
    for *_, known, at in sorted(pairs):
        if known not in taken and at not in placed:
            patterns[known].add(parts[at])
            taken.add(known)
            placed.add(at)
    patterns += [_Pattern(item) for at, item in enumerate(items) if at not in placed]
