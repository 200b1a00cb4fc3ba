"""Finds the changes that exceed the variation among good runs of the same cases."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness_lab.analysis.compare.changes import OPPOSITE, Change, Signature, is_reply
from harness_lab.analysis.compare.good_run_stats import GoodRunStats
from harness_lab.analysis.compare.pair.walk import changes_between
from harness_lab.analysis.compare.replies import ChangedReply, seems_fixed
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call
from harness_lab.core.significance import fisher_drop, sign_test

# The chance of a false incident among the changes that need a test.
LEVEL = 0.005
_MOST_TWINS = 4
_MOST_REPEATS_COMPARED = 600
_LARGEST_TEST = 300


class Judged(NamedTuple):
    """A new run beside the good run that is most like it.

    `causes` has each change that nothing explains, with the changes that followed from it.
    `doubted` has those that chance could explain.
    """

    good_run: int
    causes: list[tuple[Change, list[Change]]]
    doubted: list[Change]


@dataclass(slots=True)
class Variation:
    """How often each change shows between healthy repeats of one case."""

    counts: Counter[Signature] = field(default_factory=Counter)
    pairs: int = 0

    @property
    def model_varies(self) -> bool:
        """Taken to be so where no repeats tell."""
        return not self.pairs or any(is_reply(signature) for signature in self.counts)


class SameCases:
    """`good_cases` and `new_cases` give the positions of the runs of each shared case."""

    def __init__(
        self,
        stats: GoodRunStats,
        new: Sequence[Run],
        good_cases: Mapping[str, list[int]],
        new_cases: Mapping[str, list[int]],
        tick: Callable[[], None],
    ) -> None:
        self.stats, self.variation = stats, Variation()
        self._cases = list(new_cases.values())
        self.repeated = self._measure(stats.runs, good_cases.values())
        if not self.repeated:
            self._measure(new, self._cases)
        stats.repeated = self.variation.pairs > 0
        self._closest: dict[int, tuple[int, list[Change]]] = {}
        for case, positions in new_cases.items():
            for at in positions:
                self._closest[at] = self._beside(new[at], stats.runs, good_cases[case])
                tick()
        self.changed_replies = {} if self.variation.pairs else self._changed_replies(new)
        self._model_varies = self.variation.model_varies and not self._model_seems_fixed(new)
        self._accepted = self._beyond_chance()
        self.judged = {at: self._judge(*found) for at, found in sorted(self._closest.items())}

    def _measure(self, runs: Sequence[Run], cases: Iterable[list[int]]) -> bool:
        """Judges each repeat by the others, as a new run will be."""
        for repeats in (positions[: _MOST_TWINS + 1] for positions in cases):
            if len(repeats) > 1 and self.variation.pairs < _MOST_REPEATS_COMPARED:
                for at in repeats:
                    others = [other for other in repeats if other != at]
                    _, changes = self._beside(runs[at], runs, others, repeats=True)
                    self.variation.counts.update({change.signature for change in changes})
                    self.variation.pairs += 1
        return self.variation.pairs > 0

    def _beside(
        self, run: Run, good: Sequence[Run], twins: list[int], repeats: bool = False
    ) -> tuple[int, list[Change]]:
        tried = []
        for twin in twins[:_MOST_TWINS]:
            changes = changes_between(good[twin], run, self.stats, repeats=repeats)
            if not changes and not repeats:
                return twin, changes
            tried.append((twin, changes))
        return max(tried, key=lambda pair: _agreement(pair[1]))

    def _changed_replies(self, new: Sequence[Run]) -> dict[int, ChangedReply]:
        found = {}
        for at, (twin, changes) in self._closest.items():
            firm = (c for c in changes if c.certainty == "firm" and is_reply(c.signature))
            if (first := next(firm, None)) and first.good_call and first.call:
                found[at] = ChangedReply(
                    first.good_call, first.call, self.stats.runs[twin], new[at]
                )
        return found

    def _model_seems_fixed(self, new: Sequence[Run]) -> bool:
        unchanged = sum(
            not changes and bool(new[at].trace.of_layer("model"))
            for at, (_, changes) in self._closest.items()
        )
        return seems_fixed(list(self.changed_replies.values()), min(unchanged, _LARGEST_TEST))

    def _needs_test(self, change: Change) -> bool:
        signature = change.signature
        if is_reply(signature):
            return self._model_varies
        return change.certainty == "loose" or self.stats.varies(signature)

    def _beyond_chance(self) -> set[Signature]:
        """The unit is the case: one that was run several times counts by its share of runs."""
        shown: dict[Signature, float] = defaultdict(float)
        sure = set()
        for positions in self._cases:
            for at in positions:
                changes = [c for c in self._closest[at][1] if c.certainty != "follows"]
                sure |= {
                    c.signature
                    for c in changes
                    if c.certainty == "firm" and not self._needs_test(c)
                }
                for signature in {change.signature for change in changes}:
                    shown[signature] += 1 / len(positions)
        # What shows in one or two cases could never pass, so it costs the others nothing.
        tested = [signature for signature in shown.keys() - sure if shown[signature] > 2]
        return sure | {s for s in tested if self._chance_of(s, shown) <= LEVEL / len(tested)}

    def _chance_of(self, signature: Signature, shown: Mapping[Signature, float]) -> float:
        count, pairs = round(shown[signature]), self.variation.pairs
        if self.repeated or (pairs and is_reply(signature) and signature.manner not in OPPOSITE):
            now = scaled(count, len(self._cases))
            return fisher_drop(*now, *scaled(self.variation.counts[signature], pairs))
        if signature.kind == "history" or signature.manner in ("garbled", "twice"):
            if signature in self.variation.counts or signature.manner == "dropped":
                return 1.0
            return 0.5**count
        if signature.manner not in OPPOSITE:
            return 1.0
        # With one run a side, chance moves a part as often one way as the other.
        opposite = round(shown.get(signature._replace(manner=OPPOSITE[signature.manner]), 0))
        return sign_test(*scaled(count, count + opposite))

    def _judge(self, good_run: int, changes: list[Change]) -> Judged:
        judged = Judged(good_run, [], [])
        for change in changes:
            signature = change.signature
            counts = change.certainty != "follows" and signature in self._accepted
            is_own = change.certainty == "firm" and not self._needs_test(change)
            if counts and (is_own or not judged.causes or _at_one_place(judged, change)):
                judged.causes.append((change, []))
            elif not judged.causes:
                judged.doubted.append(change)
            elif counts or not (
                signature in self.variation.counts or (is_reply(signature) and self._model_varies)
            ):
                judged.causes[-1][1].append(change)
        return judged


def _at_one_place(judged: Judged, change: Change) -> bool:
    return any(cause.signature[:3] == change.signature[:3] for cause, _ in judged.causes)


def _agreement(changes: list[Change]) -> tuple[float, int]:
    """Fewest causes first, then the longest way before the two runs part."""
    causes = sum(c.certainty == "firm" and not is_reply(c.signature) for c in changes)
    parting = next((_moment_of(c.call, c) for c in changes if c.call), float("inf"))
    return (float("inf"), 0) if not changes else (parting, -causes)


def _moment_of(call: Call, change: Change) -> int:
    """A step's output comes after those of the steps inside it."""
    return (change.signature.kind in ("output", "crash") and call.finished) or call.started


def scaled(count: int, total: int) -> tuple[int, int]:
    """The same share of a total that an exact test can take."""
    if total <= _LARGEST_TEST:
        return count, total
    return round(count * _LARGEST_TEST / total), _LARGEST_TEST
