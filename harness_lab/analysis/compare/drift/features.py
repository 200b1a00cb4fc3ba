"""Turns a survey into yes-or-no features of tasks, and finds those that differ."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from harness_lab.analysis.compare.drift.permutation import (
    Column,
    Flags,
    Numbers,
    Scores,
    Units,
    Verdict,
    judge,
)
from harness_lab.analysis.compare.drift.survey import Survey, TraitCounts
from harness_lab.analysis.compare.drift.vocabulary import KINDS, Grade, RunPart, Trait

if TYPE_CHECKING:
    from array import array

# What a score loses, as the logarithm of odds. Most of the 1% goes to what speaks for a bug.
_HANDICAPS = {Grade.DEFECT: 0.0, Grade.FORM: 1.5, Grade.CONTENT: 3.5}
_CUTS = 8
_FEWEST_TASKS = 3
# Of what a model writes, only these are more than a matter of style.
_MODEL_FORM = ("type", "key", "notation", "invents", "chat form", "pattern", "exact length")


class Feature(NamedTuple):
    """A trait in some or in every value of a run, or else a measure above a cut."""

    place: RunPart
    trait: Trait | None
    # None where no run has it in only some of its values.
    every: bool | None = None
    measure: str = ""
    cut: float = 0.0

    def grade(self, *, commoner: bool) -> Grade:
        """A defect that goes away, or that a model's free text shows, says less."""
        if self.trait is None:
            return Grade.CONTENT
        kind = self.trait[0]
        grade = KINDS[kind].grade
        if grade == Grade.DEFECT:
            return grade if commoner else Grade.CONTENT
        return Grade.CONTENT if self.place.layer == "model" and kind not in _MODEL_FORM else grade


class ShiftedFeature(NamedTuple):
    """A feature with its verdict, and the runs that it applies to and holds in."""

    feature: Feature
    verdict: Verdict
    applies: Numbers
    holds: Numbers
    # The share of the tasks in which it holds.
    good_share: float
    new_share: float

    @property
    def commoner(self) -> bool:
        """Whether it holds more often on the new side."""
        return self.new_share > self.good_share

    @property
    def grade(self) -> Grade:
        """How well it speaks for a bug."""
        return self.feature.grade(commoner=self.commoner)

    @property
    def is_unheard_of(self) -> bool:
        """Whether no good task was like this."""
        return self.good_share == (0 if self.commoner else 1)


class _Candidate(NamedTuple):
    feature: Feature
    column: Column
    applies: Numbers
    holds: Numbers


def changes_in(survey: Survey, units: Units, places: list[RunPart]) -> list[ShiftedFeature]:
    """The features at these places that lean to one side, tested as one family."""
    candidates = [c for place in places for c in _candidates(place, survey.tallies[place], units)]
    verdicts = judge([candidate.column for candidate in candidates], units)
    changes = []
    for (feature, column, applies, holds), verdict in zip(candidates, verdicts, strict=True):
        if verdict.surprise > math.log(20):
            scope, held = (_unpacked(bits, units) for bits in column[:2])
            shares = (float(held[scope & (units.is_new == new)].mean()) for new in (False, True))
            changes.append(ShiftedFeature(feature, verdict, applies, holds, *shares))
    return changes


def _candidates(place: RunPart, tally: TraitCounts, units: Units) -> Iterator[_Candidate]:
    if len(tally.runs) < 2 * _FEWEST_TASKS:
        return
    runs = np.array(tally.runs, dtype=np.int64)
    reached = _runs_by_unit(runs, units)
    applies = reached > 0
    for (trait, every), holding in _runs_by_trait(tally):
        share = _runs_by_unit(holding, units) / np.maximum(reached, 1)
        cuts = (share > 0, share > 0.5, share == 1)
        yield from _columns(Feature(place, trait, every), applies, cuts, runs, holding)
    for measure, (numbers, measured) in tally.sizes.items():
        runs, sizes = np.array(numbers, dtype=np.int64), np.array(measured)
        reached = _runs_by_unit(runs, units)
        scaled = np.arcsinh(sizes)
        typical = (_runs_by_unit(runs, units, scaled) / np.maximum(reached, 1)).round(9)
        for cut in _cuts(typical[reached > 0]):
            feature = Feature(place, None, measure=measure, cut=math.sinh(cut))
            above = (typical > cut) & (reached > 0)
            yield from _columns(feature, reached > 0, (above,), runs, runs[scaled > cut])


def _runs_by_trait(tally: TraitCounts) -> Iterator[tuple[tuple[Trait, bool | None], Numbers]]:
    groups: defaultdict[tuple[Trait, bool], list[array[int]]] = defaultdict(list)
    for (some, every), runs in tally.showing.items():
        for trait in some:
            groups[trait, False].append(runs)
        for trait in every:
            groups[trait, True].append(runs)
    for (trait, in_every), own in sorted(groups.items()):
        is_alike = len(groups[trait, False]) == len(groups.get((trait, True), ()))
        varies = _FEWEST_TASKS <= sum(map(len, own)) <= len(tally.runs) - _FEWEST_TASKS
        if varies and not (is_alike and in_every):
            holding = np.frombuffer(b"".join(own), dtype=np.intc).astype(np.int64)
            yield (trait, None if is_alike else in_every), holding


def _runs_by_unit(runs: Numbers, units: Units, weights: Scores | None = None) -> Scores:
    return np.bincount(units.of_run[runs] + 1, weights, len(units) + 1)[1:].astype(float)


def _cuts(values: Scores) -> list[float]:
    """At even shares of the tasks, and in the widest gap. Neither looks at the sides."""
    levels = np.unique(values)
    if len(levels) < 2:
        return []
    ordered = np.sort(values)
    at = np.searchsorted(levels, ordered[np.arange(1, _CUTS) * (len(ordered) - 1) // _CUTS])
    gaps = {*np.minimum(at, len(levels) - 2).tolist(), int(np.diff(levels).argmax())}
    return [float(levels[gap] + levels[gap + 1]) / 2 for gap in sorted(gaps)]


def _columns(
    feature: Feature, applies: Flags, cuts: tuple[Flags, ...], runs: Numbers, holding: Numbers
) -> Iterator[_Candidate]:
    rarer, commoner = (_HANDICAPS[feature.grade(commoner=way)] for way in (False, True))
    total = np.count_nonzero(applies)
    for holds in cuts:
        if _FEWEST_TASKS <= np.count_nonzero(holds) <= total - _FEWEST_TASKS:
            column = Column(_packed(applies), _packed(holds), (rarer, commoner))
            yield _Candidate(feature, column, runs, holding)


def _packed(flags: Flags) -> bytes:
    return np.packbits(flags).tobytes()


def _unpacked(bits: bytes, units: Units) -> Flags:
    return np.unpackbits(np.frombuffer(bits, dtype=np.uint8), count=len(units)).astype(bool)
