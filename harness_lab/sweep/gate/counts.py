"""What makes one set of counts worse than another."""

from collections import Counter
from fractions import Fraction

from harness_lab.sweep.engine.results import tally
from harness_lab.sweep.gate.baseline import Counts, counts_from

# The direction in which each count is better.
BETTER = {"localized": 1, "detected": 1, "misblamed": -1, "silent_wrong": -1, "hung": -1}
BETTER_IN_A_RECORDING = BETTER | {"reached_model": -1}


def merit(counts: Counts, name: str) -> Fraction:
    """The share of this count, signed so that more is better."""
    return BETTER_IN_A_RECORDING[name] * Fraction(getattr(counts, name), counts.scored)


def worse_counts(old: Counts, new: Counts) -> list[str]:
    """The names of the counts whose share is worse."""
    if old == new:
        return []
    gain = {name: merit(new, name) - merit(old, name) for name in BETTER_IN_A_RECORDING}
    # A wrong name is worse than none, but better than not noticing at all.
    gain["misblamed"] += max(gain["detected"], Fraction(0))
    # To reach the model is better than to do harm, or to hang.
    gain["reached_model"] += max(gain["silent_wrong"] + gain["hung"], Fraction(0))
    return [name for name in gain if gain[name] < 0]


def change_in(names: list[str], old: Counts, new: Counts) -> str:
    def show(counts: Counts, name: str) -> str:
        return f"{getattr(counts, name)}/{counts.scored}"

    return ", ".join(f"{name} {show(old, name)} -> {show(new, name)}" for name in names)


def outcomes_in(counts: Counts) -> Counter[str]:
    harmful = counts.silent_wrong + counts.reached_model + counts.hung
    return +Counter(
        localized=counts.localized,
        misblamed=counts.misblamed,
        unattributed=counts.detected - counts.localized - counts.misblamed,
        silent_wrong=counts.silent_wrong,
        reached_model=counts.reached_model,
        hung=counts.hung,
        unnoticed=counts.scored - counts.detected - harmful,
    )


def is_worse(outcome: str, *, than: str) -> bool:
    return bool(worse_counts(_alone(than), _alone(outcome)))


def _alone(outcome: str) -> Counts:
    return counts_from(tally({outcome: 1}))
