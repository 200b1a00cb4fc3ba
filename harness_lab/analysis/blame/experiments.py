"""Replays mixes within a budget, and none of them twice."""

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

from harness_lab.analysis.blame.outcomes import Judge, Seen
from harness_lab.analysis.blame.search import Outcome, OutOfBudget, Part

Files = Mapping[Path, bytes | None]


@dataclass(frozen=True)
class Budget:
    runs: int
    seconds: float
    workers: int = 1


class Experiments:
    """`replay` is given the files to show, and the seconds that are left."""

    def __init__(
        self, replay: Callable[[Files, float], Seen], budget: Budget, unchanged: Seen
    ) -> None:
        self.budget, self.runs, self.is_spent = budget, 0, False
        self._replay, self._deadline = replay, time.monotonic() + budget.seconds
        self._seen, self.unchanged = {_digest({}): unchanged}, unchanged
        self._again: Seen | None = None

    def run(self, mixes: Sequence[Files]) -> list[Seen]:
        """Raises OutOfBudget unless the first could be run. It may leave out later ones."""
        digests = [_digest(mix) for mix in mixes]
        fresh = {key: mix for key, mix in zip(digests, mixes, strict=True) if key not in self._seen}
        seconds = self._deadline - time.monotonic()
        allowed = list(fresh)[: max(0, self.budget.runs - self.runs) if seconds > 0 else 0]
        self.runs += len(allowed)
        found = self._together([fresh[key] for key in allowed], seconds)
        self._seen.update(zip(allowed, found, strict=True))
        if any(key not in self._seen for key in digests):
            self.is_spent = True
            if digests[0] not in self._seen:
                raise OutOfBudget
        count = next((at for at, key in enumerate(digests) if key not in self._seen), len(digests))
        return [self._seen[key] for key in digests[:count]]

    def again(self) -> Seen | None:
        """A second replay with nothing undone, if the budget has room for it."""
        if self._again is None:
            del self._seen[_digest({})]
            with suppress(OutOfBudget):
                (self._again,) = self.run([{}])
            self._seen[_digest({})] = self.unchanged
        return self._again

    def _together(self, mixes: list[Files], seconds: float) -> list[Seen]:
        if len(mixes) < 2:
            return [self._replay(mix, seconds) for mix in mixes]
        with ThreadPoolExecutor(len(mixes)) as pool:
            return list(pool.map(self._replay, mixes, [seconds] * len(mixes)))


def _digest(files: Files) -> bytes:
    each = (f"{p} {c is not None and hashlib.sha256(c).hexdigest()}" for p, c in files.items())
    return hashlib.sha256(repr(sorted(each)).encode()).digest()


class Mixes(Generic[Part]):
    """The mixes of one set of parts. Every incident learns from those run for another."""

    def __init__(
        self, experiments: Experiments, files_without: Callable[[frozenset[Part]], Files]
    ) -> None:
        self.experiments, self.files_without = experiments, files_without
        self.seen: dict[frozenset[Part], Seen] = {}


class JudgedMixes(Generic[Part]):
    """The bench of one incident's search."""

    def __init__(self, mixes: Mixes[Part], judge: Judge) -> None:
        self._mixes, self._judge = mixes, judge
        self.workers = mixes.experiments.budget.workers

    def run(self, mixes: Sequence[frozenset[Part]]) -> list[Outcome]:
        seen = self._mixes.seen
        if fresh := [mix for mix in mixes if mix not in seen]:
            found = self._mixes.experiments.run([self._mixes.files_without(mix) for mix in fresh])
            seen.update(zip(fresh, found, strict=False))
        return [self._judge(seen[mix]) for mix in mixes if mix in seen]

    def known(self) -> dict[frozenset[Part], Outcome]:
        return {mix: self._judge(seen) for mix, seen in self._mixes.seen.items()}
