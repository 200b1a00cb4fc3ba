"""Which of many yes-or-no features differ between the sides, with one error rate for them all.

The tasks are dealt to the two sides at random, many times. A feature differs if its score beats
the best score of all features in 99 of 100 deals (Westfall and Young's step-down max-T). Any score
is valid, since the deals are scored in the same way. A good score only finds more.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.01

_DEALS = 1999
# Most healthy comparisons are settled by these.
_FIRST_DEALS = 120
# With fewer ways to deal the tasks, a handful of features that happen to split them use up LEVEL.
_FEWEST_WAYS = 5 / LEVEL
# How many numbers one block of work holds.
_BLOCK = 1 << 21
# What a score loses, as the logarithm of odds, unless the good side is all of one mind.
_ONLY_NEW_SIDE_AGREES = 1.5
_NEITHER_SIDE_AGREES = 3.0

Flags = NDArray[np.bool_]
Numbers = NDArray[np.int64]
Scores = NDArray[np.float64]


class Units:
    """The runs of one task on one side are a unit.

    A task with more runs shows more, so the sides are cut to match in runs for each task.
    """

    def __init__(self, tasks: Sequence[str], is_new: Sequence[bool]) -> None:
        members: defaultdict[tuple[str, bool], list[int]] = defaultdict(list)
        for run, key in enumerate(zip(tasks, is_new, strict=True)):
            members[key].append(run)
        number = {key: unit for unit, key in enumerate(members)}
        runs = list(members.values())
        self.is_new: Flags = np.array([new for _, new in members], dtype=bool)
        pairs = [
            (number[t, False], u) for (t, new), u in number.items() if new and (t, False) in number
        ]
        self._pairs: Numbers = np.array(pairs, dtype=np.int64).reshape(-1, 2)
        self._single: Numbers = np.setdiff1d(np.arange(len(runs)), self._pairs)
        counted = self._matched_counts(np.array(list(map(len, runs)), dtype=np.int64))
        # -1 for a run that is left out.
        self.of_run: Numbers = np.full(len(tasks), -1)
        for unit, own in enumerate(runs):
            self.of_run[own[: counted[unit]]] = unit

    def __len__(self) -> int:
        return len(self.is_new)

    def _matched_counts(self, counts: Numbers) -> Numbers:
        matched = counts.copy()
        matched[self._pairs] = counts[self._pairs].min(axis=1, keepdims=True)
        sides = [self._single[self.is_new[self._single] == new] for new in (False, True)]
        for own, other in (sides, sides[::-1]):
            if len(own) and len(other):
                by_count = own[np.argsort(counts[own], kind="stable")]
                alike = ((np.arange(len(own)) + 0.5) * len(other) / len(own)).astype(int)
                matched[by_count] = np.minimum(counts[by_count], np.sort(counts[other])[alike])
        return matched

    @property
    def are_enough(self) -> bool:
        """Whether even the plainest difference could reach the level."""
        new = int(self.is_new[self._single].sum())
        return bool(math.comb(len(self._single), new) * 2 ** len(self._pairs) >= _FEWEST_WAYS)

    def deals(self) -> Flags:
        """Who is new in each deal. A task that is on both sides stays so, and may swap them."""
        random = np.random.default_rng(0)
        deals = np.tile(self.is_new, (_DEALS, 1))
        deals[:, self._single] = random.permuted(deals[:, self._single], axis=1)
        swapped = random.integers(2, size=(_DEALS, len(self._pairs)), dtype=bool)
        deals[:, self._pairs[:, 0]], deals[:, self._pairs[:, 1]] = swapped, ~swapped
        return deals


class Column(NamedTuple):
    """A feature over the units, as packed bits: where it applies, and where it holds.

    `handicaps` lower its score when it is rarer on the new side, and when it is commoner.
    """

    applies: bytes
    holds: bytes
    handicaps: tuple[float, float]


class Verdict(NamedTuple):
    """`chance` is how often healthy runs would give any feature such a score."""

    score: float
    chance: float
    # The logarithm of the odds against this one table, taken alone.
    surprise: float


def judge(columns: Sequence[Column], units: Units) -> list[Verdict]:
    """A verdict for each column. Once none can reach the level, every `chance` is 1."""
    distinct = list(dict.fromkeys(columns))
    scorer = _Scorer(len(units))
    width = max(16, _BLOCK // max(len(units), _DEALS))
    starts = range(0, len(distinct), width)
    observed = [scorer.scores(distinct[at : at + width], units.is_new[None]) for at in starts]
    scores = np.concatenate([np.zeros(0), *(score[0] for score, _ in observed)])
    surprises = np.concatenate([np.zeros(0), *(surprise[0] for _, surprise in observed)])
    rising = np.argsort(scores, kind="stable")
    beaten = np.zeros(len(distinct))
    for deals in np.split(units.deals(), [_FIRST_DEALS, 4 * _FIRST_DEALS]):
        best = np.full((len(deals), 1), -np.inf)
        for at in starts:
            block = rising[at : at + width]
            dealt, _ = scorer.scores([distinct[each] for each in block], deals)
            best = np.maximum(np.maximum.accumulate(dealt, axis=1), best[:, -1:])
            beaten[block] += (best >= scores[block] - 1e-6).sum(axis=0)
        chances = (1 + beaten) / (1 + _DEALS)
        if (chances[rising[-1:]] > LEVEL).all():
            chances[:] = 1
            break
    # A feature differs only if all with better scores do.
    chances[rising[::-1]] = np.maximum.accumulate(chances[rising[::-1]])
    verdicts = map(Verdict, scores.tolist(), chances.tolist(), surprises.tolist())
    by_column = dict(zip(distinct, verdicts, strict=True))
    return [by_column[column] for column in columns]


class _Scorer:
    def __init__(self, units: int) -> None:
        self._units = units
        self._log_factorial = np.concatenate([[0.0], np.log(np.arange(1, units + 1)).cumsum()])

    def scores(self, columns: Sequence[Column], deals: Flags) -> tuple[Scores, Scores]:
        """For each deal and column: the score, and the hypergeometric surprise behind it."""
        scopes = {bits: at for at, bits in enumerate(dict.fromkeys(c.applies for c in columns))}
        scope = [scopes[column.applies] for column in columns]
        total, new = self._counts(list(scopes), deals)
        total, new = total[scope], new[:, scope]
        hits, new_hits = self._counts([column.holds for column in columns], deals)
        good, good_hits = total - new, hits - new_hits
        surprise = self._log_ways(total, hits) - self._log_ways(new, new_hits)
        surprise -= self._log_ways(good, good_hits)
        commoner = new_hits * good > good_hits * new
        good_agrees = good_hits == np.where(commoner, 0, good)
        new_agrees = new_hits == np.where(commoner, new, 0)
        rarer_cost, commoner_cost = np.array([column.handicaps for column in columns]).T
        cost = np.where(new_agrees, _ONLY_NEW_SIDE_AGREES, _NEITHER_SIDE_AGREES) * ~good_agrees
        return surprise - cost - np.where(commoner, commoner_cost, rarer_cost), surprise

    def _counts(self, packed: list[bytes], deals: Flags) -> tuple[Numbers, Numbers]:
        bits = np.frombuffer(b"".join(packed), dtype=np.uint8).reshape(len(packed), -1)
        matrix = np.unpackbits(bits, axis=1, count=self._units).astype(np.float32)
        step = max(1, _BLOCK // self._units)
        blocks = (deals[at : at + step].astype(np.float32) for at in range(0, len(deals), step))
        dealt = np.concatenate([block @ matrix.T for block in blocks])
        return matrix.sum(axis=1).astype(np.int64), dealt.astype(np.int64)

    def _log_ways(self, count: Numbers, chosen: Numbers) -> Scores:
        table = self._log_factorial
        ways: Scores = table[count] - table[chosen] - table[count - chosen]
        return ways
