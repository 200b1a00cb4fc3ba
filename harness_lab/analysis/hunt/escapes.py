"""What a hunt did and found."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from harness_lab.sweep.engine.options import Coverage
from harness_lab.sweep.engine.trial import TrialRun

_COUNTS = ("trials", "scored", "hung", "cases", "false_alarms", "noisy_cases", "unmeasurable_cases")


class Escape(NamedTuple):
    """`from_strategy` tells a case that was made up from one of the bench's own."""

    case: Any
    from_strategy: bool
    attempt: TrialRun
    answer: Any
    clean_answer: Any


@dataclass
class Hunt:
    """What a hunt did. `shrunk` is false where the budget or an unsteady harness cut that short."""

    coverage: Coverage
    budget: int
    trials: int = 0
    scored: int = 0
    hung: int = 0
    cases: int = 0
    false_alarms: int = 0
    first_alarm: str | None = None
    noisy_cases: int = 0
    unmeasurable_cases: int = 0
    escape: Escape | None = None
    found_at: int | None = None
    shrunk: bool = False
    steady: bool = True

    def add(self, other: "Hunt") -> None:
        """Takes over the counts of a hunt that found nothing."""
        for name in _COUNTS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.first_alarm = self.first_alarm or other.first_alarm
