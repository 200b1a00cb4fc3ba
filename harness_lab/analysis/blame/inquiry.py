"""Finds the culprits of one incident after another: first the guilty source, then its edits."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from harness_lab.analysis.blame.change import Change
from harness_lab.analysis.blame.culprit import Culprit
from harness_lab.analysis.blame.edits import Edit
from harness_lab.analysis.blame.experiments import Experiments, Files, JudgedMixes, Mixes
from harness_lab.analysis.blame.grouping import LEVELS, LEVELS_OF_PACKAGES, by_unit
from harness_lab.analysis.blame.likelihood import Likelihood
from harness_lab.analysis.blame.outcomes import Judge
from harness_lab.analysis.blame.reach import Reach
from harness_lab.analysis.blame.search import Finding, Level, Outcome, OutOfBudget, Search
from harness_lab.analysis.blame.sources import Source
from harness_lab.analysis.compare.incident import Incident

Sources = frozenset[Source]

_MOST_INSEPARABLE_UNITS = 4
_STAYS = (
    "it is still there with the whole change undone. Its cause may be in the environment, in a "
    "file that git ignores, or older than the base"
)
_BASE_FAILS = "the code does not replay with the change undone, so these lines are only suspects"
_INSEPARABLE = "the likeliest of some edits that could not be undone apart are shown"


class Answer(NamedTuple):
    """`caveat` says why there is no confirmed culprit."""

    culprits: Sequence[Culprit]
    caveat: str | None = None


class Inquiry:
    def __init__(self, sources: Sequence[Source], reach: Reach, experiments: Experiments) -> None:
        self._sources, self._reach, self._experiments = sources, reach, experiments
        self._whole = Mixes[Source](experiments, _as_they_were)
        self._cut = cache(self._cut_up)

    def answer(self, incident: Incident, judge: Judge) -> Answer:
        everything = frozenset(self._sources)
        try:
            bench = JudgedMixes(self._whole, judge)
            if bench.run([everything]) == [Outcome.PRESENT]:
                return Answer((), _STAYS)
            lenient = judge.allowing_for(self._whole.seen[everything])
            sources = self._guilty_sources(JudgedMixes(self._whole, lenient))
        except OutOfBudget:
            return Answer(self._suspects(incident, everything))
        if sources is None:
            return Answer(self._suspects(incident, everything), _BASE_FAILS)
        return self._guilty_edits(incident, judge, lenient, sources)

    def _guilty_sources(self, bench: JudgedMixes[Source]) -> Finding[Source] | None:
        """Each is undone as a whole, which is sure to fit together."""
        for undone in (self._sources, *([each] for each in self._sources)):
            if bench.run([frozenset(undone)]) == [Outcome.GONE]:
                return Search(undone, [Level(_one_by_one)], self._files_that_ran, bench).finding()
        return None

    def _files_that_ran(self, sources: Sequence[Source]) -> float:
        """By the root, since a large package may change much and do little."""
        counts = (sum(self._reach.may_have_used(f.path) for f in each.files) for each in sources)
        return float(sum((1 + count) ** 0.5 for count in counts))

    def _guilty_edits(
        self, incident: Incident, strict: Judge, judge: Judge, sources: Finding[Source]
    ) -> Answer:
        levels = LEVELS_OF_PACKAGES if all(each.package for each in sources.guilty) else LEVELS
        guilty = sources.guilty | sources.partners
        for as_written in (False, True):
            change, mixes = self._cut(guilty, sources.context, as_written)
            likelihood = Likelihood(change.ran, incident, self._experiments.unchanged.raised_in)
            bench = JudgedMixes(mixes, judge)
            found = Search(
                change.mixer.edits, levels, likelihood, bench, likelihood.hunches
            ).finding()
            if found.is_proved or self._experiments.is_spent:
                break
        most_units = 1 if self._experiments.is_spent else _MOST_INSEPARABLE_UNITS
        is_narrow = found.is_smallest or len(by_unit([*found.guilty])) <= most_units
        if not (found.is_proved and is_narrow):
            caveat = None if self._experiments.is_spent else _INSEPARABLE
            return Answer(change.likeliest(incident, found.guilty), caveat)
        proof = mixes.seen[found.guilty | found.context]
        if strict(proof) is not Outcome.GONE:
            return Answer(change.likeliest(incident, found.guilty), _BASE_FAILS)
        return Answer(change.naming.confirmed(found))

    def _cut_up(
        self, sources: Sources, undone: Sources, as_written: bool
    ) -> tuple[Change, Mixes[Edit]]:
        in_order = [each for each in self._sources if each in sources]
        change, around = Change(in_order, self._reach, as_written=as_written), undone - sources

        def files_without(edits: frozenset[Edit]) -> Files:
            return {**_as_they_were(around), **change.mixer.files_without(edits)}

        return change, Mixes(self._experiments, files_without)

    def _suspects(self, incident: Incident, sources: Sources) -> list[Culprit]:
        change, _ = self._cut(sources, frozenset(), False)
        return change.likeliest(incident, set(change.mixer.edits))


def _as_they_were(sources: Sources) -> Files:
    """One package may have taken over a file of another."""
    files = [item for each in sources for item in each.as_it_was.items()]
    return dict(sorted(files, key=lambda item: item[1] is not None))


def _one_by_one(sources: Sequence[Source]) -> list[list[Source]]:
    return [[each] for each in sources]
