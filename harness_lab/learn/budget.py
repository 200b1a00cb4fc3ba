"""Spends the budget for false alarms: which rules are faults, and which are only unusual."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from harness_lab.learn.evidence import Breach, breaches_of
from harness_lab.learn.samples import Corpus
from harness_lab.rules.rule import Rule
from harness_lab.rules.rule_set import RuleSet

DEFAULT_BUDGET = 0.01
# The budget is a ceiling, and an estimate from a few dozen tasks is rough.
_AIM = 1 / 3
_FOLDS = 3
# A rule that so many tasks bear out, and one run alone breaks, says more about the run.
_FOR_DIRT = 12
_MOST_DIRT = 0.1
# One of these that fails says little about the same claim in other places.
_LOCAL_CLAIMS = ("type", "notation", "structure", "echo", "lines", "turns")

Family = tuple[object, ...]


class Estimate(NamedTuple):
    """Of `runs`, each judged by rules learned without its task, `alarms` raised a false one.

    `odd` are the runs that were taken for dirt, and are not among the `alarms`.
    """

    budget: float
    runs: int
    tasks: int
    alarms: int
    odd: list[Breach]

    @property
    def rate(self) -> float:
        """Never zero, since a finite sample cannot show that (Jeffreys' estimate)."""
        return (self.alarms + 0.5) / (self.runs + 1)

    @property
    def rate_if_odd_is_healthy(self) -> float:
        """The rate, had no run been taken for dirt."""
        return self.rate + len({breach.run for breach in self.odd}) / (self.runs + 1)

    @property
    def least_vouched_for(self) -> float:
        """No fewer false alarms can be promised from these tasks alone."""
        return 1 / (self.tasks + 1)


def spend(
    rule_set: RuleSet, corpus: Corpus, mine: Callable[[Corpus], RuleSet], budget: float
) -> Estimate:
    """Marks as unusual the rules of `rule_set` that the budget cannot afford.

    A rule that failed on a task held back has been loosened since. So it is its family that pays,
    up to as much support as it had: the next false alarm would come from there.
    """
    layers = {step.name: step.layer for step in corpus.steps}
    runs = len(corpus.tasks)
    alarms, odd = _apart_from_dirt(list(_held_back_alarms(corpus, mine, budget)), runs)
    alarms.sort(key=lambda alarm: alarm.rule.tasks)
    too_thin: dict[Family, float] = {}

    def is_affordable(step: str, rule: Rule, scale: float = 1) -> bool:
        return rule.tasks > scale * too_thin.get(_family(step, layers[step], rule), 0)

    while len({alarm.run for alarm in alarms}) > _AIM * budget * runs:
        weakest = alarms[0]
        too_thin[_family(weakest.step, layers[weakest.step], weakest.rule)] = weakest.rule.tasks
        alarms = [alarm for alarm in alarms[1:] if is_affordable(alarm.step, alarm.rule)]
    for step, entry in rule_set.items():
        for rule in entry.rules:
            if not (is_affordable(step, rule, _FOLDS / (_FOLDS - 1)) and _is_proven(rule, budget)):
                rule.severity = "unusual"
    return Estimate(budget, runs, len(set(corpus.tasks)), len({a.run for a in alarms}), odd)


def _is_proven(rule: Rule, budget: float) -> bool:
    """By its kind's record in other domains, or by its own tasks."""
    return rule.tasks >= rule.fewest_tasks or 1 / (rule.tasks + 1) <= budget


def _family(step: str, layer: str, rule: Rule) -> Family:
    if rule.claim in _LOCAL_CLAIMS:
        return rule.claim, step, rule.tool, getattr(rule, "at", None)
    return rule.claim, layer, rule.blames


def _held_back_alarms(
    corpus: Corpus, mine: Callable[[Corpus], RuleSet], budget: float
) -> Iterator[Breach]:
    tasks = sorted(set(corpus.tasks))
    for fold in range(_FOLDS):
        held_back = set(tasks[fold::_FOLDS])
        rule_set = mine(corpus.without(held_back))
        for entry in rule_set.values():
            entry.rules = [rule for rule in entry.rules if _is_proven(rule, budget)]
        yield from breaches_of(rule_set, corpus.without(set(tasks) - held_back))


def _apart_from_dirt(alarms: list[Breach], runs: int) -> tuple[list[Breach], list[Breach]]:
    """Damage is different each time. What healthy runs do, they do again."""
    alike: dict[object, set[int]] = defaultdict(set)
    for alarm in alarms:
        alike[alarm.step, alarm.reason].add(alarm.run)
    odd = [a for a in alarms if a.rule.tasks >= _FOR_DIRT and len(alike[a.step, a.reason]) == 1]
    dirty = {breach.run for breach in odd}
    if len(dirty) > max(1, _MOST_DIRT * runs):
        return alarms, []
    return [alarm for alarm in alarms if alarm.run not in dirty], odd
