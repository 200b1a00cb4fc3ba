"""Picks, for each miss, the smallest learned rule that would have caught it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from harness_lab.advise.trial_set import Aim, TrialSet
from harness_lab.checks.checkset import CheckSet, learned
from harness_lab.records.trace import Trace
from harness_lab.rules.call_view import CallView, RunViews
from harness_lab.rules.kinds.agrees import Agrees
from harness_lab.rules.rule import Rule
from harness_lab.rules.rule_set import RuleSet, StepRules, notations_of

_MOST_TRIALS = 1200


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """One piece of advice: the contracts, the relations or the canaries to add to one step."""

    step: str
    layer: str
    kind: str
    entry: StepRules

    @property
    def written(self) -> dict[str, Any]:
        return self.entry.to_dict()

    @property
    def checks(self) -> CheckSet:
        """Built as the printed code builds it, so that what is proved is what is pasted."""
        return learned(self.step, self.written)

    def could_close(self, aim: Aim) -> bool:
        """A record that disagrees with an earlier one may show a fault of another step."""
        layers = {self.layer if isinstance(r, Agrees) else r.blames for r in self.entry.rules}
        return aim.point.step == self.step or aim.point.layer in layers


def candidates_for(
    trial_set: TrialSet, rule_set: RuleSet, layers: dict[str, str]
) -> list[Candidate]:
    options = [(step, rule) for step, entry in rule_set.items() for rule in _sizes_of(entry.rules)]
    options.sort(key=lambda option: len(json.dumps(option[1].to_dict())))
    # For each miss, the positions of the options that close it, the smallest first.
    closers = [
        list(_closers(aim, attempt.run.trace, options, rule_set))
        for aim, attempt in islice(trial_set.all_trials(), _MOST_TRIALS)
        if attempt.trial.outcome != "localized" and attempt.run is not None
    ]
    chosen = {found[0] for found in closers if found}
    for position in sorted(chosen, reverse=True):
        if all(len(chosen.intersection(found)) > 1 for found in closers if position in found):
            chosen.remove(position)
    bundles: dict[tuple[str, str], list[Rule]] = defaultdict(list)
    for step, rule in (options[position] for position in sorted(chosen)):
        bundles[step, rule.channel].append(rule)
    return [
        Candidate(step, layers[step], channel, replace(rule_set[step], rules=rules, canaries=[]))
        for (step, channel), rules in bundles.items()
    ]


def _sizes_of(rules: list[Rule]) -> Iterator[Rule]:
    for rule in (rule for rule in rules if rule.severity == "fault"):
        yield from rule.parts()
        yield rule.model_copy(update={"support": {}})


def _closers(
    aim: Aim, trace: Trace, options: list[tuple[str, Rule]], rule_set: RuleSet
) -> Iterator[int]:
    """Judges the trial's trace afterwards, so that one run serves every rule."""
    views: dict[str, list[CallView]] = defaultdict(list)
    run_views = RunViews(trace, notations_of(rule_set))
    for call in trace:
        if call.raised is None:
            views[call.step].append(run_views.keep(call))
    for position, (step, rule) in enumerate(options):
        if rule.blames == aim.point.layer or (step == aim.point.step and not rule.blames):
            entry = StepRules([rule], rule_set[step].refusals)
            judged = (view for view in views[step] if entry.applying_to(view.output))
            if any(isinstance(rule.verdict(view), str) for view in judged):
                yield position
