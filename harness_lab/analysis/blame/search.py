"""Finds the parts of a change that an incident needs, by undoing some and looking again.

This is the isolating form of delta debugging (Zeller and Hildebrandt, "Simplifying and Isolating
Failure-Inducing Input", 2002). It splits by likelihood, and goes from coarse groups to fine ones.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate, islice
from typing import Generic, Protocol, TypeVar

Part = TypeVar("Part", bound=Hashable)

_MOST_PARTNERS = 3


class Outcome(Enum):
    PRESENT = auto()
    GONE = auto()
    CANNOT_TELL = auto()


class OutOfBudget(Exception):
    pass


@dataclass(frozen=True)
class Level(Generic[Part]):
    """A way to group parts. It is left after `patience` experiments that told nothing."""

    groups_of: Callable[[Sequence[Part]], list[list[Part]]]
    patience: int = 16


class Bench(Protocol[Part]):
    """Each set is of the parts that are undone."""

    workers: int

    def run(self, mixes: Sequence[frozenset[Part]]) -> list[Outcome]: ...

    def known(self) -> dict[frozenset[Part], Outcome]:
        """Of all that was run so far, for any incident."""


@dataclass
class Finding(Generic[Part]):
    """The incident goes when `guilty` is undone, given that `context` is undone too.

    It also needs the `partners`. Unless `is_proved`, no experiment made it go.
    Unless `is_smallest`, the search stopped early, and some of `guilty` may be innocent.
    """

    guilty: frozenset[Part]
    context: frozenset[Part] = frozenset()
    partners: frozenset[Part] = frozenset()
    is_proved: bool = False
    is_smallest: bool = False
    # The subsets of `guilty` that are each enough for the incident.
    causes: tuple[frozenset[Part], ...] = ()


class Search(Generic[Part]):
    """The incident is present with nothing undone, and is taken to go with all `parts` undone.

    `hunches` are small sets, to be tried alone once a half has told nothing.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        levels: Sequence[Level[Part]],
        likelihood: Callable[[Sequence[Part]], float],
        bench: Bench[Part],
        hunches: Callable[[Sequence[Part]], list[list[Part]]] = lambda _: [],
    ) -> None:
        self._hunches = hunches
        self._waiting: list[list[Part]] | None = None
        self._parts, self._levels, self._likelihood, self._bench = parts, levels, likelihood, bench
        self._all = frozenset(parts)
        # The incident is present with the first undone, and gone with the second.
        self._present, self._gone = frozenset[Part](), self._all

    def finding(self) -> Finding[Part]:
        found = Finding(self._all)
        with suppress(OutOfBudget):
            self._find_every_cause(found)
            if found.is_proved and found.is_smallest:
                self._find_partners(found)
        return found

    def _find_every_cause(self, found: Finding[Part]) -> None:
        """Where each of two edits is enough for the incident, both must be undone."""
        earlier = frozenset[Part]()
        while True:
            found.is_smallest = False
            try:
                found.is_smallest = self._narrow()
            finally:
                found.guilty = earlier | (self._gone - self._present)
                found.context = self._gone - found.guilty
                found.is_proved = self._bench.known().get(self._gone) is Outcome.GONE
            if not found.is_proved:
                return
            found.causes += (found.guilty - earlier,)
            alone = self._outcome(found.guilty)
            if alone is not Outcome.PRESENT:
                found.context = frozenset() if alone is Outcome.GONE else found.context
                return
            self._present = earlier = found.guilty

    def _find_partners(self, found: Finding[Part]) -> None:
        """Where the guilty edits alone do no harm, the incident needs another one too."""
        for _ in range(_MOST_PARTNERS):
            rest = self._all - found.guilty - found.partners
            if not rest or self._outcome(rest) is not Outcome.GONE:
                return
            self._present, self._gone = frozenset(), rest
            if not self._narrow():
                return
            found.partners |= self._gone - self._present

    def _narrow(self) -> bool:
        """Whether nothing was left untried."""
        is_thorough = True
        for level in self._levels:
            self._use_what_is_known()
            is_thorough = self._narrow_among(level.groups_of(self._open_parts()), level.patience)
        return self._outcome(self._gone) is Outcome.GONE and is_thorough

    def _narrow_among(self, groups: list[list[Part]], patience: int) -> bool:
        in_vain = 0
        while len(groups := self._still_open(groups)) > 1:
            before, mixes = (self._present, self._gone), self._untried(self._mixes(groups))
            while (self._present, self._gone) == before:
                if not (batch := list(islice(mixes, self._bench.workers))):
                    return True
                if in_vain >= patience:
                    return False
                in_vain += self._bench.run(batch).count(Outcome.CANNOT_TELL)
                self._use_what_is_known()
        return True

    def _mixes(self, groups: list[list[Part]]) -> Iterator[frozenset[Part]]:
        """Halves first. Where these do not work apart, smaller pieces and all but each of them."""
        pieces = self._pieces(groups, self._bench.workers + 1)
        yield from self._hunches_left()
        yield from (self._present.union(*pieces[:end]) for end in range(1, len(pieces)))
        if self._waiting is None:
            self._waiting = self._hunches(self._open_parts())
            yield from self._hunches_left()
        while True:
            yield from (mix for each in pieces for mix in (self._present | each, self._gone - each))
            if len(pieces) == len(groups):
                return
            pieces = self._pieces(groups, 2 * len(pieces))

    def _hunches_left(self) -> Iterator[frozenset[Part]]:
        while self._waiting:
            if self._present < (mix := self._present.union(self._waiting.pop(0))) < self._gone:
                yield mix

    def _untried(self, mixes: Iterable[frozenset[Part]]) -> Iterator[frozenset[Part]]:
        seen = {*self._bench.known(), self._gone}
        for mix in mixes:
            if mix not in seen:
                seen.add(mix)
                yield mix

    def _pieces(self, groups: list[list[Part]], count: int) -> list[frozenset[Part]]:
        """About equally likely to hold the cause, the likeliest groups first."""
        weights = [self._likelihood(group) for group in groups]
        order = sorted(range(len(groups)), key=lambda at: -weights[at])
        pieces = []
        for left in range(min(count, len(groups)), 1, -1):
            share = sum(weights[at] for at in order) / left
            sums = list(accumulate(weights[at] for at in order[: len(order) - left + 1]))
            size = 1 + min(range(len(sums)), key=[abs(each - share) for each in sums].__getitem__)
            pieces.append(order[:size])
            order = order[size:]
        return [frozenset(part for at in each for part in groups[at]) for each in (*pieces, order)]

    def _use_what_is_known(self) -> None:
        known = self._bench.known()
        for mix in sorted(known, key=len):
            if known[mix] is Outcome.GONE and self._present < mix < self._gone:
                self._gone = mix
        for mix in sorted(known, key=len, reverse=True):
            if known[mix] is Outcome.PRESENT and self._present < mix < self._gone:
                self._present = mix

    def _open_parts(self) -> list[Part]:
        return [part for part in self._parts if part in self._gone and part not in self._present]

    def _still_open(self, groups: list[list[Part]]) -> list[list[Part]]:
        parts = self._gone - self._present
        return [left for group in groups if (left := [part for part in group if part in parts])]

    def _outcome(self, mix: frozenset[Part]) -> Outcome:
        return self._bench.run([mix])[0]
