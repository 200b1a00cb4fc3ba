"""Weighs a rule against the samples."""

from collections.abc import Callable, Mapping
from typing import Any

from harness_lab.learn.samples import Sample, groups_in
from harness_lab.rules.rule import Rule

_MOST_MISMATCHED = 40
_BY_LUCK = 1e-3


def holds_on(rule: Rule, samples: list[Sample]) -> list[Sample]:
    """The samples that the rule judged, or none if it failed on any."""
    judged = []
    for sample in samples:
        verdict = rule.judge(sample.view)
        if isinstance(verdict, str):
            return []
        if verdict:
            judged.append(sample)
    return judged


def with_support(rule: Rule, judged: list[Sample]) -> Rule:
    return rule.model_copy(update={"support": {"calls": len(judged), "cases": groups_in(judged)}})


def beats_chance(
    holds: Callable[[Any, Any], bool], pairs: Mapping[int, tuple[Any, Any]], needed: int
) -> bool:
    """Tries one case's output against another's source. What holds there too is a coincidence.

    `pairs` has one (output, source) for each group that the relation held on.
    """
    if len(pairs) < needed:
        return False
    rows = list(pairs.values())[:_MOST_MISMATCHED]
    crossed = [
        holds(rows[position][0], rows[(position + shift) % len(rows)][1])
        for shift in range(1, min(len(rows), 1 + _MOST_MISMATCHED // len(rows)))
        for position in range(len(rows))
    ]
    chance = (sum(crossed) + 0.5) / (len(crossed) + 1)
    return chance < 0.6 and is_beyond_luck(chance ** len(pairs))


def is_beyond_luck(probability: float) -> bool:
    return probability < _BY_LUCK
