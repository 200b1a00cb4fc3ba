"""Picks, for each miss, the smallest learned rule that would have caught it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

from harness_lab.analysis.advise.trial_set import (
    Aim,
    CaseJob,
    MakeChecks,
    TrialSet,
    scored_attempts,
)
from harness_lab.checks.checkset import learned
from harness_lab.checks.rules.call_view import CallView, RunViews
from harness_lab.checks.rules.file import from_document, to_document
from harness_lab.checks.rules.kinds.agrees import Agrees
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.rule_set import RuleSet, StepRules, notations_of
from harness_lab.core.records.trace import Trace
from harness_lab.sweep.engine.definition import BenchDefinition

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
    def checks(self) -> MakeChecks:
        """Built as the printed code builds it, so that what is proved is what is pasted."""
        return partial(learned, self.step, self.written)

    def could_close(self, aim: Aim) -> bool:
        """A record that disagrees with an earlier one may show a fault of another step."""
        layers = {self.layer if isinstance(r, Agrees) else r.blames for r in self.entry.rules}
        return aim.step == self.step or aim.layer in layers


def candidates_for(
    trial_set: TrialSet, rule_set: RuleSet, layers: dict[str, str]
) -> list[Candidate]:
    if not (options := _options_in(rule_set)):
        return []
    # For each trial, the positions of the options that close it, the smallest first.
    with closing(trial_set.each_case(partial(_closers_in_case, to_document(rule_set)))) as cases:
        closers = list(islice(chain.from_iterable(cases), _MOST_TRIALS))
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


def _options_in(rule_set: RuleSet) -> list[tuple[str, Rule]]:
    """Each rule and each part of one, with its step, the smallest first."""
    options = [(step, rule) for step, entry in rule_set.items() for rule in _sizes_of(entry.rules)]
    return sorted(options, key=lambda option: len(json.dumps(option[1].to_dict())))


def _sizes_of(rules: list[Rule]) -> Iterator[Rule]:
    for rule in (rule for rule in rules if rule.severity == "fault"):
        yield from rule.parts()
        yield rule.model_copy(update={"support": {}})


def _closers_in_case(
    checks_file: dict[str, Any], bench: BenchDefinition, job: CaseJob
) -> list[list[int]]:
    """A trial that is localized already needs none."""
    rule_set = from_document(checks_file, "the learned rules")
    options = _options_in(rule_set)
    return [
        list(_closers(Aim.of(trial), run.trace, options, rule_set))
        if trial.outcome != "localized" and run is not None
        else []
        for trial, run, _, _ in islice(scored_attempts(bench, job), _MOST_TRIALS)
    ]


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
        if rule.blames == aim.layer or (step == aim.step and not rule.blames):
            entry = StepRules([rule], rule_set[step].refusals)
            judged = (view for view in views[step] if entry.applying_to(view, entry.rules))
            if any(isinstance(rule.verdict(view), str) for view in judged):
                yield position
