"""Spends the budget for false alarms: which rules are faults, and which are only unusual.

A demand that held on all tasks so far costs about the same however many tasks tried it: one that
few tried is likelier to fail, and is tried less often. So alarms are priced by the demand, at the
rate that its family showed on tasks held back, and the rules that catch most for their price are
bought first.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from harness_lab.analysis.learn.evidence import Breach, breaches_of
from harness_lab.analysis.learn.records import Record, record_of, sort_of
from harness_lab.analysis.learn.samples import Corpus
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.rule_set import RuleSet

DEFAULT_BUDGET = 0.01
# The budget is a ceiling, and an estimate from a few dozen tasks is rough.
_AIM = 0.4
_FOLDS = 3
# What other harnesses showed weighs as much as so many surprises in this one. Harnesses differ
# widely in how tidy they are, and less in which of their rules are the riskier.
_WEIGHT_FOR_A_HARNESS = 0.25
_WEIGHT_FOR_A_FAMILY = 2
# Of the surprises to come, the share that is expected where the last ones were.
_IN_THE_SAME_PLACE = 0.5

# A sort of rule in one layer, and one such rule of one step, however it was fitted.
Family = tuple[str, str]
Place = tuple[object, ...]


class Estimate(NamedTuple):
    """What the faults are expected to cost, as a `rate` of healthy runs.

    Each of the `runs` was judged by rules that were learned without its task. `breaches` are all
    that they found, and in `alarms` of the runs such a rule is still a fault.
    """

    budget: float
    rate: float
    runs: int
    tasks: int
    alarms: int
    breaches: list[Breach]

    @property
    def least_vouched_for(self) -> float:
        """No fewer false alarms can be promised from these tasks alone."""
        return 1 / (self.tasks + 1)


def spend(
    rule_set: RuleSet, corpus: Corpus, mine: Callable[[Corpus], RuleSet], budget: float
) -> Estimate:
    """Marks as unusual the rules of `rule_set` that the budget cannot afford.

    Every run counts as healthy. Nothing in the runs can tell a damaged one from a rare one.
    """
    breaches = list(_held_back_breaches(corpus, mine))
    _demote_thin(rule_set)
    offers = [
        (s, r)
        for s, entry in rule_set.items()
        for r in entry.rules
        if r.severity == "fault" and r.demands
    ]
    breaches += breaches_of(rule_set, corpus)
    prices = _Prices(corpus, offers, breaches)
    runs, spent, alarmed = len(corpus.tasks), 0.0, set[int]()
    for step, rule in sorted(offers, key=lambda offer: -prices.bargain(*offer)):
        price, raised = prices.of(step, rule), alarmed | prices.broken_in(step, rule)
        if spent + price <= _AIM * budget and len(raised) <= budget * runs:
            spent, alarmed = spent + price, raised
        else:
            rule.severity = "unusual"
    return Estimate(budget, spent, runs, len(set(corpus.tasks)), len(alarmed), breaches)


class _Prices:
    """The share of healthy runs in which each rule is expected to raise an alarm."""

    def __init__(
        self, corpus: Corpus, offers: list[tuple[str, Rule]], breaches: list[Breach]
    ) -> None:
        self._layers = {step.name: step.layer for step in corpus.steps}
        self._runs, self._tasks = len(corpus.tasks), len(set(corpus.tasks))
        self._demands = Counter[Family]()
        for step, rule in offers:
            self._demands[self._family(step, rule)] += rule.demands
        self._broken: dict[Family | Place, set[int]] = defaultdict(set)
        for run, step, rule, _ in breaches:
            self._broken[self._family(step, rule)].add(run)
            self._broken[_place(step, rule)].add(run)
        # A harness that kept more demands than most do is likely to be tidy in other ways too.
        foretold = sum(self._record(step, rule).risk * rule.demands for step, rule in offers)
        seen = self._in_tasks({breach.run for breach in breaches})
        weight = _WEIGHT_FOR_A_HARNESS
        self._untidiness = min(1, (seen + weight) / (foretold + weight))

    def of(self, step: str, rule: Rule) -> float:
        family = self._family(step, rule)
        surprises = self._in_tasks(self._broken[family])
        elsewhere = (1 - _IN_THE_SAME_PLACE) * surprises + _WEIGHT_FOR_A_FAMILY
        risk = self._untidiness * self._record(step, rule).risk
        tried = self._demands[family] + _WEIGHT_FOR_A_FAMILY / risk
        here = _IN_THE_SAME_PLACE * len(self.broken_in(step, rule)) / self._runs
        # Surprises that come again are this harness's way, whatever the record says.
        rate = max(elsewhere / tried, (surprises - 1) / self._demands[family])
        return rule.demands * rate / self._tasks + here

    def bargain(self, step: str, rule: Rule) -> float:
        """The damage that it catches for its price. The more calls it judges, the more damage."""
        return self._record(step, rule).worth * rule.support.get("calls", 1) / self.of(step, rule)

    def broken_in(self, step: str, rule: Rule) -> set[int]:
        return self._broken[_place(step, rule)]

    def _in_tasks(self, runs: set[int]) -> float:
        return len(runs) * self._tasks / self._runs

    def _family(self, step: str, rule: Rule) -> Family:
        return sort_of(rule), self._layers[step]

    def _record(self, step: str, rule: Rule) -> Record:
        return record_of(rule, self._layers[step])


def _place(step: str, rule: Rule) -> Place:
    return sort_of(rule), step, rule.tool, getattr(rule, "at", None)


def _demote_thin(rule_set: RuleSet) -> None:
    for rule in (rule for entry in rule_set.values() for rule in entry.rules):
        if rule.tasks < rule.fewest_tasks:
            rule.severity = "unusual"


def _held_back_breaches(corpus: Corpus, mine: Callable[[Corpus], RuleSet]) -> Iterator[Breach]:
    tasks = sorted(set(corpus.tasks))
    for fold in range(_FOLDS):
        held_back = set(tasks[fold::_FOLDS])
        _demote_thin(rule_set := mine(corpus.without(held_back)))
        yield from breaches_of(rule_set, corpus.without(set(tasks) - held_back))
