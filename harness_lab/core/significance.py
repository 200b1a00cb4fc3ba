"""The exact test that the gate uses on noisy harnesses."""

from collections import Counter
from fractions import Fraction
from itertools import count
from math import comb

ALPHA = 0.05


def fisher_drop(good_before: int, before: int, good_now: int, now: int) -> float:
    """One-sided Fisher test: the chance of this few good cases now, if nothing had changed."""
    good = good_before + good_now
    bad = before + now - good
    ways = sum(comb(good, k) * comb(bad, now - k) for k in range(max(0, now - bad), good_now + 1))
    return ways / comb(before + now, now)


def sign_test(heads: int, tosses: int) -> float:
    """The chance of this many heads or more from a fair coin."""
    return float(sum(comb(tosses, k) for k in range(heads, tosses + 1)) / 2**tosses)


def chance_of_drop(before: Counter[Fraction], now: Counter[Fraction]) -> float:
    """Takes the number of cases at each rate.

    A case is good if its rate reaches the threshold that splits both samples together most evenly.
    The threshold ignores which sample a case came from, so the test stays exact.
    """

    def reaching(cases: Counter[Fraction], threshold: Fraction) -> int:
        return sum(number for rate, number in cases.items() if rate >= threshold)

    pooled = before + now
    threshold = min(sorted(pooled), key=lambda t: abs(2 * reaching(pooled, t) - pooled.total()))
    return fisher_drop(
        reaching(before, threshold), before.total(), reaching(now, threshold), now.total()
    )


def fewest_cases(level: float) -> int:
    """With fewer, not even a fall from always right to right half the time is significant."""
    return next(n for n in count(2, 2) if fisher_drop(n, n, n // 2, n) <= level)
