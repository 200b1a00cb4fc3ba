"""Weighs a rule against the samples."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from harness_lab.analysis.learn.samples import Corpus, tasks_in
from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.rule_set import RuleSet

AnyRule = TypeVar("AnyRule", bound=Rule)

# Claims about how a chat is framed, which varies less with the task than data does.
SET_BY_CODE = ("lines", "turns", "marks", "opening")

_MOST_MISMATCHED = 40
_BY_LUCK = 1e-3
_FOR_TOLERANCE = 12
_DIRTY_SHARE = 0.05


class Breach(NamedTuple):
    """A run that breaks a rule."""

    run: int
    step: str
    rule: Rule
    reason: str


def most_dirty(tasks: int, runs: int, *, by_code: bool = False) -> int:
    """How many of the runs may break a rule that is learned from them.

    What is set `by_code` does not vary with the task as data does, so many runs will do.
    """
    is_enough = tasks >= _FOR_TOLERANCE or (by_code and runs >= 3 * _FOR_TOLERANCE)
    return max(1, round(_DIRTY_SHARE * runs)) if is_enough else 0


def holds_on(rule: Rule, views: list[CallView], spared: int = 0) -> list[CallView]:
    """The calls that the rule held on, or none if it failed in more than `spared` runs."""
    judged, dirty = [], set()
    for view in views:
        verdict = rule.judge(view)
        if isinstance(verdict, str):
            dirty.add(view.run)
            if len(dirty) > spared:
                return []
        elif verdict:
            judged.append(view)
    return judged


def breaches_of(rule_set: RuleSet, corpus: Corpus) -> Iterator[Breach]:
    """Every fault that the rules find in the runs."""
    for step in (step for step in corpus.steps if step.name in rule_set):
        entry = rule_set[step.name]
        faults = [rule for rule in entry.rules if rule.severity == "fault"]
        for view in step.samples:
            for rule in entry.applying_to(view, faults):
                if (reason := rule.objection(view)) and reason.severity == "fault":
                    yield Breach(view.run, step.name, rule, reason)


def backed_by(rule: AnyRule, tasks: int) -> AnyRule:
    """For a rule that rests on the same field in other steps too."""
    rule.support = {"cases": tasks}
    return rule


def with_support(rule: Rule, judged: list[CallView], tool: str | None) -> Rule:
    """The rule as it is stored."""
    support = {"calls": len(judged), "cases": max(rule.tasks, tasks_in(judged))}
    return rule.model_copy(update={"support": support, "tool": tool})


def beats_chance(
    holds: Callable[[Any, Any], bool], pairs: Mapping[int, tuple[Any, Any]], needed: int
) -> bool:
    """Tries one case's output against another's source. What holds there too is a coincidence.

    `pairs` has one (output, source) for each task that the relation held on.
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
