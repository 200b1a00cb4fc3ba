"""Compares the cases of a sweep, and their clean answers, with those of the baseline."""

from collections import Counter

from harness_lab.engine.results import Results
from harness_lab.gate.baseline import Baseline
from harness_lab.gate.samples import drew_otherwise

# A case that varies can look steady in a few clean runs, but far less often than one in this many.
_VARYING_FOR_EACH_STEADY = 4


def cases_gone(before: Baseline, now: Baseline, results: Results) -> str | None:
    """Without digests on both sides, or with cases made from other seeds, only the number tells."""
    had, has = before.case_count, now.case_count
    if drew_otherwise(before, now):
        has += results.extras.get("left_out", {}).get("cases", 0)
    generated = all(case.case == case.seed for case in results.cases)
    reseeded = before.sample.get("seed") != now.sample.get("seed") and generated
    gone = had - has
    if before.cases and now.cases and not (reseeded or drew_otherwise(before, now)):
        old, new = (Counter(case.input for case in side.cases) for side in (before, now))
        gone = (old - new).total()
    if gone <= 0:
        return None
    return f"{gone} of the baseline's {had} cases are gone or replaced; there are {has} now"


def answers_changed(before: Baseline, now: Baseline) -> str | None:
    """Says how many steady answers differ, unless answers that vary can explain that many."""
    if before.options.get("modes", [])[:1] != now.options.get("modes", [])[:1]:
        return None
    old, new = _steady_answers(before), _steady_answers(now)
    both = old.keys() & new.keys()
    steady = [case for case in both if old[case] and new[case]]
    changed = sum(old[case] != new[case] for case in steady)
    if changed * _VARYING_FOR_EACH_STEADY <= len(both) - len(steady):
        return None
    return f"the clean answers of {changed} of {len(both)} cases differ from the baseline's"


def _steady_answers(baseline: Baseline) -> dict[str, frozenset[str | None] | None]:
    answers: dict[str, set[str | None]] = {}
    for case in baseline.cases:
        answers.setdefault(case.input, set()).add(case.answer)
    return {case: None if None in seen else frozenset(seen) for case, seen in answers.items()}
