"""Compares the cases of a sweep, and their clean answers, with those of the baseline."""

from collections import Counter

from harness_lab.sweep.engine.results import Results
from harness_lab.sweep.gate.baseline import Baseline

# A case that varies can look steady in a few clean runs, but far less often than one in this many.
_VARYING_FOR_EACH_STEADY = 4


def cases_gone(before: Baseline, now: Baseline, results: Results) -> str | None:
    """Without digests on both sides, or with cases made from other seeds, only the number tells."""
    had, has = before.case_count, now.case_count
    if before.draw != now.draw:
        has += results.extras.get("left_out", {}).get("cases", 0)
    reseeded = before.seeds.start != now.seeds.start and _are_generated(results)
    gone = had - has
    if before.cases and now.cases and not (reseeded or before.draw != now.draw):
        old, new = (Counter(case.input for case in side.cases) for side in (before, now))
        gone = (old - new).total()
    if gone <= 0:
        return None
    return f"{gone} of the baseline's {had} cases are gone or replaced; there are {has} now"


def former_numbers(before: Baseline, now: Baseline, results: Results) -> dict[int, int]:
    """For each case that the baseline has too, its number there."""
    numbers = list(dict.fromkeys(case.case for case in results.cases))
    first = before.seeds.start if _are_generated(results) else 0
    then = numbers if before.draw else range(first, first + before.case_count)
    if not (before.cases and now.cases):
        return {number: number for number in numbers if number in then}
    digests = {number: case.input for number, case in zip(then, before.cases, strict=False)}
    places = {digest: number for number, digest in digests.items()}
    return {
        number: number if digests.get(number) == case.input else places[case.input]
        for number, case in zip(numbers, now.cases, strict=True)
        if case.input in places
    }


def _are_generated(results: Results) -> bool:
    return all(case.case == case.seed for case in results.cases)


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
