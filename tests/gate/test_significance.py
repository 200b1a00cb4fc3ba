from collections import Counter
from fractions import Fraction

import pytest

from harness_lab.core.significance import chance_of_drop, fewest_cases, fisher_drop


def test_fishers_tea_tasting_figures():
    assert fisher_drop(4, 4, 0, 4) == pytest.approx(1 / 70)
    assert fisher_drop(3, 4, 1, 4) == pytest.approx(17 / 70)
    assert fisher_drop(0, 4, 4, 4) == 1


def test_cases_with_several_trials_are_split_at_their_median():
    before = Counter({Fraction(1): 1, Fraction(9, 10): 3})
    now = Counter({Fraction(1, 2): 3, Fraction(2, 5): 1})
    assert chance_of_drop(before, now) == pytest.approx(1 / 70)
    assert chance_of_drop(now, before) == 1


def test_more_cells_need_more_cases():
    assert fewest_cases(0.05) < fewest_cases(0.05 / 181) == 20
