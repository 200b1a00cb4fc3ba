"""Spends the budget for false alarms: which rules are faults, and which are only unusual."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from harness_lab.analysis.learn.evidence import SET_BY_CODE, Breach, breaches_of, most_dirty
from harness_lab.analysis.learn.samples import Corpus
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.rule_set import RuleSet

DEFAULT_BUDGET = 0.01
# The budget is a ceiling, and an estimate from a few dozen tasks is rough.
_AIM = 1 / 3
_FOLDS = 3
# A rule that so many tasks bear out, and one run alone breaks, says more about the run.
_FOR_DIRT = 12
# Instructions and the order of turns come from code, and vary less with the task than data does.
_FOR_DIRT_IN_A_CHAT = 6
_OF_A_CHAT = (*SET_BY_CODE, "text")
_MOST_DIRT = 0.1
# One of these that fails says little about the same claim in other places.
_LOCAL_CLAIMS = ("type", "notation", "structure", "echo", "lines", "turns")

Family = tuple[object, ...]


class Estimate(NamedTuple):
    """Of `runs`, `alarms` raised one. Neither the rules nor their severities knew the run's task.

    `odd` are the runs that broke a rule as hardly any other did. They may be dirt, and
    `odd_alarms` of the `alarms` are theirs.
    """

    budget: float
    runs: int
    tasks: int
    alarms: int
    odd_alarms: int
    odd: list[Breach]

    @property
    def rate(self) -> float:
        """Never zero, since a finite sample cannot show that (Jeffreys' estimate)."""
        return (self.alarms + 0.5) / (self.runs + 1)

    @property
    def rate_if_odd_is_dirt(self) -> float:
        """The rate, if the alarms in the odd runs were true."""
        return self.rate - self.odd_alarms / (self.runs + 1)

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
    runs, allowed = len(corpus.tasks), _AIM * budget * len(corpus.tasks)
    held_back = list(_held_back_alarms(corpus, mine, budget))
    odd = _seldom(held_back, max(1, most_dirty(len(set(corpus.tasks)), runs)))
    # Damage is different each time. What healthy runs do, they do again.
    dirty = {breach.run for breach in _seldom(odd, 1) if _is_dirt(breach, layers[breach.step])}
    if len(dirty) > max(1, _MOST_DIRT * runs):
        dirty, odd = set(), []
    # A rule that outlasted some runs is a bet that they are dirt, and it is not made to pay twice.
    dirty |= {b.run for b in breaches_of(rule_set, corpus) if b.rule.claim in SET_BY_CODE}
    alarms = sorted((a for a in held_back if a.run not in dirty), key=lambda a: a.rule.tasks)
    demotions = _Demotions(layers, alarms, allowed)
    for step, entry in rule_set.items():
        for rule in entry.rules:
            is_affordable = demotions.spare(step, rule, _FOLDS / (_FOLDS - 1))
            if not (is_affordable and _is_proven(rule, budget)):
                rule.severity = "unusual"
    task_of = {view.run: view.task for step in corpus.steps for view in step.samples}
    raised = _unforeseen(held_back, alarms, task_of, partial(_Demotions, layers, allowed=allowed))
    odd_alarms = len(raised & {breach.run for breach in odd})
    return Estimate(budget, runs, len(set(corpus.tasks)), len(raised), odd_alarms, odd)


class _Demotions:
    """For each family, the support up to which it is unusual. `alarms` go from thin to strong."""

    def __init__(self, layers: dict[str, str], alarms: list[Breach], allowed: float) -> None:
        self._layers = layers
        self._too_thin: dict[Family, float] = {}
        while len({alarm.run for alarm in alarms}) > allowed:
            step, rule = alarms[0].step, alarms[0].rule
            self._too_thin[_family(step, layers[step], rule)] = rule.tasks
            alarms = [alarm for alarm in alarms[1:] if self.spare(alarm.step, alarm.rule)]

    def spare(self, step: str, rule: Rule, scale: float = 1) -> bool:
        """Whether the rule stays a fault."""
        return rule.tasks > scale * self._too_thin.get(_family(step, self._layers[step], rule), 0)


def _unforeseen(
    held_back: list[Breach],
    alarms: list[Breach],
    task_of: dict[int, int],
    demote: Callable[[list[Breach]], _Demotions],
) -> set[int]:
    """The runs with an alarm that the other tasks would not have silenced.

    An alarm that is silenced only because it was seen would come again, in another family.
    """
    by_task = {
        task: demote([alarm for alarm in alarms if task_of[alarm.run] != task])
        for task in {task_of[breach.run] for breach in held_back}
    }
    return {b.run for b in held_back if by_task[task_of[b.run]].spare(b.step, b.rule)}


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


def _is_dirt(lone: Breach, layer: str) -> bool:
    is_framing = layer in ("prompt", "context") and lone.rule.claim in _OF_A_CHAT
    return lone.rule.tasks >= (_FOR_DIRT_IN_A_CHAT if is_framing else _FOR_DIRT)


def _seldom(alarms: list[Breach], most: int) -> list[Breach]:
    """The alarms that at most so many runs raised in the same way."""
    alike: dict[object, set[int]] = defaultdict(set)
    for alarm in alarms:
        alike[alarm.step, alarm.reason].add(alarm.run)
    return [alarm for alarm in alarms if len(alike[alarm.step, alarm.reason]) <= most]
