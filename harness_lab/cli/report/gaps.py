"""The one ranking of a sweep's gaps, steps and layers by harm, and what to add for each gap."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from harness_lab.cli.report import tables
from harness_lab.cli.report.remedies import remedy_for
from harness_lab.runtime.modes import MODES
from harness_lab.sweep.engine.results import Results, Trial

# The most harmful first. An unnoticed fault is `not_measurable` where no wrong answer would show.
OUTCOME_WORDS = {
    "silent_wrong": "silently wrong",
    "not_measurable": "unnoticed (harm not measurable)",
    "unnoticed": "unnoticed",
    "misblamed": "misblamed",
    "hung": "hung",
    "unattributed": "unattributed",
    "localized": "localized",
}
MISSES = tuple(OUTCOME_WORDS)[:-1]
_USUAL_MODE = "full"


class Harm(NamedTuple):
    """How some scored trials ended. As text: "1 of 10 silently wrong, 9 unnoticed"."""

    silent_wrong: int
    not_measurable: int
    unnoticed: int
    misblamed: int
    hung: int
    unattributed: int
    localized: int

    @property
    def scored(self) -> int:
        return sum(self)

    @property
    def missed(self) -> int:
        return self.scored - self.localized

    @property
    def outcomes(self) -> dict[str, int]:
        """Those that happened, the worst first."""
        return {name: count for name, count in self._asdict().items() if count}

    @property
    def worst(self) -> str:
        return next(iter(self.outcomes))

    @property
    def silent(self) -> str:
        """The silently wrong answers, for a table. It is never 0 where they could not be seen."""
        if not self.not_measurable:
            return str(self.silent_wrong)
        return f"at least {self.silent_wrong}" if self.silent_wrong else "not measurable"

    @property
    def rank(self) -> tuple[float, ...]:
        """Sorts the worst first."""
        return *(-count for count in self[: len(MISSES)]), self.localized

    def __str__(self) -> str:
        (worst, count), *others = self.outcomes.items()
        rest = (f"{n} {OUTCOME_WORDS[name]}" for name, n in others if name != "localized")
        return ", ".join([f"{count} of {self.scored} {OUTCOME_WORDS[worst]}", *rest])


class Gap(NamedTuple):
    """A fault in a step that is not always localized. Each code fault stands for itself.

    `example` is a trial with the worst outcome. `closed_in` is a swept mode that localizes all.
    """

    example: Trial
    harm: Harm
    closed_in: str | None

    @property
    def remedy(self) -> str:
        """A sentence on what to add."""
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


class Harms:
    """Reads outcomes as `OUTCOME_WORDS` has them."""

    def __init__(self, results: Results) -> None:
        self._blind = {(case.seed, case.case) for case in results.cases if not case.is_measurable}

    def outcome(self, trial: Trial) -> str:
        is_blind = trial.outcome == "unnoticed" and (trial.seed, trial.case) in self._blind
        return "not_measurable" if is_blind else trial.outcome

    def of(self, trials: Iterable[Trial]) -> Harm:
        counts = Counter(map(self.outcome if self._blind else attrgetter("outcome"), trials))
        return Harm._make(counts[name] for name in Harm._fields)


def severity(outcome: str) -> int:
    """0 for the most harmful."""
    return Harm._fields.index(outcome)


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
    closed_in = {
        fault: other
        for other in by_mode
        if _alertness(other) > _alertness(mode)
        for fault, cell in tables.group(by_mode[other], fault_of).items()
        if not harms.of(cell).missed
    }
    gaps = []
    for fault, cell in tables.group(trials, fault_of).items():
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
