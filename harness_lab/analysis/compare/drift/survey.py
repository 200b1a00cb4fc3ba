"""Keeps a few numbers and examples of each run, so that the runs themselves need not be kept."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from harness_lab.analysis.compare.drift.observations import observations_in
from harness_lab.analysis.compare.drift.vocabulary import Observation, RunPart, Trait
from harness_lab.chat.tasks import task_of
from harness_lab.core.records.run import Run


class Summary(NamedTuple):
    """What one run shows at one place: the traits of some of its values, and those of all."""

    some: frozenset[Trait]
    every: frozenset[Trait]
    sizes: dict[str, float]
    # Those that it takes to show each trait once present and once absent.
    sightings: list[Observation]


class Description(NamedTuple):
    """One run. Its places stand in the order in which the run reached them."""

    task: str
    places: dict[RunPart, Summary]


def describe(run: Run, group_by: str | None, ignored: frozenset[str]) -> Description:
    """All that the comparison needs of a run."""
    by_place: defaultdict[RunPart, list[Observation]] = defaultdict(list)
    for sighting in observations_in(run, ignored):
        by_place[sighting.place].append(sighting)
    places = {place: _summary(sightings) for place, sightings in by_place.items()}
    return Description(task_of(run, group_by), places)


def _summary(sightings: list[Observation]) -> Summary:
    first = sightings[0]
    some = every = first.traits
    if len(sightings) == 1:
        return Summary(some, every, dict([first.size] if first.size else []), sightings)
    telling = [first]
    for sighting in sightings:
        if not every <= sighting.traits <= some:
            some, every = some | sighting.traits, every & sighting.traits
            telling.append(sighting)
    sizes: defaultdict[str, list[float]] = defaultdict(list)
    for name, size in (sighting.size for sighting in sightings if sighting.size):
        sizes[name].append(size)
    medians = {name: sorted(each)[len(each) // 2] for name, each in sizes.items()}
    return Summary(some, every, medians, telling)


def _numbers() -> "array[int]":
    return array("i")


@dataclass(slots=True)
class Examples:
    """Enough sightings of one side to show each trait present and absent, each with its run."""

    some: set[Trait]
    every: frozenset[Trait]
    kept: list[tuple[int, Observation]]


@dataclass(slots=True)
class TraitCounts:
    """The runs that reach one place, by their numbers, and what they show there."""

    runs: "array[int]" = field(default_factory=_numbers)
    # Most runs show the same traits at a place, so those that do are listed together.
    showing: defaultdict[tuple[frozenset[Trait], frozenset[Trait]], "array[int]"] = field(
        default_factory=lambda: defaultdict(_numbers)
    )
    sizes: dict[str, tuple["array[int]", "array[float]"]] = field(default_factory=dict)
    # By whether the side is the new one.
    examples: dict[bool, Examples] = field(default_factory=dict)
    # The sum, over the runs, of how far into the run its step first ends, from 0 to 1.
    lateness: float = 0.0


class Survey:
    """The runs of both sides, numbered in the order in which they were added."""

    def __init__(self) -> None:
        self.tallies: defaultdict[RunPart, TraitCounts] = defaultdict(TraitCounts)
        self.tasks: list[str] = []
        self.is_new: list[bool] = []
        self._on_side = [0, 0]

    def add(self, description: Description, *, new: bool) -> None:
        """Counts one more run of a side."""
        number, position = len(self.tasks), self._on_side[new]
        self._on_side[new] += 1
        self.tasks.append(description.task)
        self.is_new.append(new)
        for order, (place, summary) in enumerate(description.places.items()):
            tally = self.tallies[place]
            tally.runs.append(number)
            tally.lateness += order / len(description.places)
            tally.showing[summary.some, summary.every].append(number)
            for name, size in summary.sizes.items():
                if name not in tally.sizes:
                    tally.sizes[name] = _numbers(), array("d")
                tally.sizes[name][0].append(number)
                tally.sizes[name][1].append(size)
            if (examples := tally.examples.get(new)) is None:
                kept = [(position, sighting) for sighting in summary.sightings]
                tally.examples[new] = Examples(set(summary.some), summary.every, kept)
            elif not (examples.every <= summary.every and summary.some <= examples.some):
                examples.some |= summary.some
                examples.every &= summary.every
                examples.kept += [(position, sighting) for sighting in summary.sightings]
