"""What makes one set of counts worse than another."""

from collections import Counter
from fractions import Fraction

from harness_lab.sweep.engine.results import tally
from harness_lab.sweep.gate.baseline import Counts

# The direction in which each count is better.
BETTER = {"localized": 1, "detected": 1, "misblamed": -1, "silent_wrong": -1, "hung": -1}


def merit(counts: Counts, name: str) -> Fraction:
    """The share of this count, signed so that more is better."""
    return BETTER[name] * Fraction(getattr(counts, name), counts.scored)


def worse_counts(old: Counts, new: Counts) -> list[str]:
    """The names of the counts whose share is worse."""
    if old == new:
        return []
    gain = {name: merit(new, name) - merit(old, name) for name in BETTER}
    # A wrong name is worse than none, but better than not noticing at all.
    gain["misblamed"] += max(gain["detected"], Fraction(0))
    return [name for name in BETTER if gain[name] < 0]


def change_in(names: list[str], old: Counts, new: Counts) -> str:
    def show(counts: Counts, name: str) -> str:
        return f"{getattr(counts, name)}/{counts.scored}"

    return ", ".join(f"{name} {show(old, name)} -> {show(new, name)}" for name in names)


def outcomes_in(counts: Counts) -> Counter[str]:
    return +Counter(
        localized=counts.localized,
        misblamed=counts.misblamed,
        unattributed=counts.detected - counts.localized - counts.misblamed,
        silent_wrong=counts.silent_wrong,
        hung=counts.hung,
        unnoticed=counts.scored - counts.detected - counts.silent_wrong - counts.hung,
    )


def is_worse(outcome: str, *, than: str) -> bool:
    return bool(worse_counts(_alone(than), _alone(outcome)))


def _alone(outcome: str) -> Counts:
    counts = tally({outcome: 1})
    return Counts._make(counts[name] for name in Counts._fields)
