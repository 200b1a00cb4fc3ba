"""How harmful the outcomes of some trials are. Reports and advice rank steps by this alone."""

from collections import Counter
from collections.abc import Iterable
from itertools import zip_longest
from operator import attrgetter
from typing import NamedTuple, TypeVar

from harness_lab.sweep.engine.results import Results, Trial

T = TypeVar("T")

# The most harmful first. An unnoticed fault is `not_measurable` where no wrong answer would show.
OUTCOME_WORDS = {
    "silent_wrong": "silently wrong",
    "reached_model": "reached the model",
    "not_measurable": "unnoticed (harm not measurable)",
    "unnoticed": "unnoticed",
    "misblamed": "misblamed",
    "hung": "hung",
    "unattributed": "unattributed",
    "localized": "localized",
}
MISSES = tuple(OUTCOME_WORDS)[:-1]


class Harm(NamedTuple):
    """How some scored trials ended. As text: "1 of 10 silently wrong, 9 unnoticed"."""

    silent_wrong: int
    reached_model: int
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
    def noticed(self) -> int:
        return self.localized + self.misblamed + self.unattributed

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
        """Sorts the worst first. A recorded model cannot turn damage into a wrong answer."""
        got_out = self.silent_wrong + self.reached_model
        return -got_out, *(-count for count in self[: len(MISSES)]), self.localized

    def __str__(self) -> str:
        (worst, count), *others = self.outcomes.items()
        rest = (f"{n} {OUTCOME_WORDS[name]}" for name, n in others if name != "localized")
        return ", ".join([f"{count} of {self.scored} {OUTCOME_WORDS[worst]}", *rest])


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


def in_turns(rankings: Iterable[Iterable[T]]) -> list[T]:
    """The worst of each, then the second worst of each. Sections never share a count."""
    return [each for row in zip_longest(*rankings) for each in row if each is not None]
