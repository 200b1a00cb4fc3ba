"""The one ranking of a sweep's gaps, steps and layers by harm."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator
from operator import attrgetter
from typing import NamedTuple

from harness_lab.analysis.advise.harm import Harm, Harms
from harness_lab.cli.report import tables
from harness_lab.cli.report.remedies import remedy_for
from harness_lab.runtime.modes import MODES
from harness_lab.sweep.engine.results import Results, Trial

_USUAL_MODE = "full"


class Gap(NamedTuple):
    """A fault in a step that is not always localized. Each code fault stands for itself.

    `example` is a trial with the worst outcome. `closed_in` is a swept mode that localizes all.
    """

    example: Trial
    harm: Harm
    closed_in: str | None

    @property
    def remedy(self) -> str:
        """What the sweep showed to close it, if anything."""
        return remedy_for(self.example, self.closed_in)


class Total(NamedTuple):
    """A step or a layer, with its gaps, the worst first."""

    name: str
    layer: str
    harm: Harm
    gaps: list[Gap]


class Ranking(NamedTuple):
    """One section in one mode. Each list has the worst first."""

    section: str
    mode: str
    harm: Harm
    layers: list[Total]
    steps: list[Total]
    gaps: list[Gap]

    def worst(self, most: int) -> list[Gap]:
        """The first gaps, with one of the worst layer and step, whose harm may be spread thin."""
        leading = [total.gaps[0] for total in (*self.layers[:1], *self.steps[:1]) if total.gaps]
        chosen = list(dict.fromkeys([*self.gaps[:1], *leading, *self.gaps[:most]]))[:most]
        return sorted(chosen, key=self.gaps.index)


def rankings(results: Results) -> list[Ranking]:
    """One for each section with a score, since sections never share a count."""
    harms, found = Harms(results), []
    for section in results.sections:
        by_mode = tables.scored_by_mode(results, section)
        if modes := [mode for mode, trials in by_mode.items() if trials]:
            found.append(ranking_of(section, leading_mode(modes), by_mode, harms))
    return found


def leading_mode(modes: Collection[str]) -> str:
    """`full`, or else the most alert one: what only `bare` misses needs no new check."""
    return _USUAL_MODE if _USUAL_MODE in modes else max(modes, key=_alertness)


def _alertness(mode: str) -> tuple[bool, ...]:
    return MODES[mode].alertness if mode in MODES else ()


def ranking_of(section: str, mode: str, by_mode: dict[str, list[Trial]], harms: Harms) -> Ranking:
    trials, fault_of = by_mode[mode], attrgetter("step", "operator", "mutant")
    cells = tables.group(trials, fault_of)
    # A mode with fewer trials of a fault has lost a case to a false alarm.
    closed_in = {
        fault: other
        for other in by_mode
        if _alertness(other) > _alertness(mode)
        for fault, cell in tables.group(by_mode[other], fault_of).items()
        if not harms.of(cell).missed and len(cell) >= len(cells.get(fault, ()))
    }
    gaps = []
    for fault, cell in cells.items():
        if (harm := harms.of(cell)).missed:
            worst = harm.worst
            example = next(trial for trial in cell if harms.outcome(trial) == worst)
            gaps.append(Gap(example, harm, closed_in.get(fault)))

    def totals(field: str) -> list[Total]:
        groups = tables.group(trials, attrgetter(field))
        found = (Total(name, own[0].layer, harms.of(own), []) for name, own in groups.items())
        return sorted(found, key=lambda total: total.harm.rank)

    layers = {total.name: total for total in totals("layer")}
    steps = {total.name: total for total in totals("step")}
    gaps.sort(key=lambda gap: steps[gap.example.step].harm.rank)
    # Among gaps of equal harm the steps take turns, so that one step does not fill a short list.
    turns: dict[object, Iterator[int]] = defaultdict(itertools.count)
    gaps.sort(key=lambda gap: (gap.harm.rank, next(turns[gap.example.step, gap.harm])))
    for gap in gaps:
        layers[gap.example.layer].gaps.append(gap)
        steps[gap.example.step].gaps.append(gap)
    return Ranking(section, mode, harms.of(trials), [*layers.values()], [*steps.values()], gaps)
