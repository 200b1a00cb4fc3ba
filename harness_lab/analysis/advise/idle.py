"""Finds the declared checks that a bench would score as well without."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

from harness_lab.analysis.advise.trial_set import Declared, TrialSet, Tried
from harness_lab.checks.checkset import CheckSet
from harness_lab.core.records.step import Step
from harness_lab.sweep.engine.plan import Fault
from harness_lab.sweep.faults.catalogue import operator_named
from harness_lab.sweep.faults.model import FAULT_CLASSES


class IdleCheck(NamedTuple):
    """`fired` counts the trials that it objected in; something else catches each of those too."""

    step: str
    channel: str
    rule: str
    fired: int


def untried_classes(faults: tuple[Fault, ...], tried: Tried) -> list[str]:
    """The fault classes that some step was spared. A check may be there for just those.

    A class that was asked for counts as tried, though none of its operators fits the step.
    """
    met = {(aim.step, operator_named(aim.fault.operator).fault) for aim in tried.summaries}
    asked = {(f.step, f.operator) for f in faults if f.call is None and f.path is None}
    return [
        name
        for name in FAULT_CLASSES
        if any(
            (step, name) not in met
            and asked.isdisjoint(product((None, step, layer), (name, "all")))
            for step, layer in tried.layer_of.items()
        )
    ]


def idle_checks(trial_set: TrialSet, tried: Tried) -> list[IdleCheck]:
    """Takes them away one after another, so that of two that cover each other one is kept."""
    summaries = dict(tried.summaries)
    gone: list[Declared] = []
    idle = []
    for check in reversed(tried.declared):
        aims = [aim for aim, summary in summaries.items() if check in summary.objectors]
        without = partial(_without, frozenset([*gone, check]))
        after = trial_set.again([without], aims).summaries if aims else {}
        if all(aim in after and after[aim].is_as_good_as(summaries[aim]) for aim in aims):
            summaries |= after
            gone.append(check)
            idle.append(IdleCheck(*check, len(aims)))
    return idle[::-1]


def _without(gone: frozenset[Declared]) -> CheckSet:
    return CheckSet(edits=(partial(_stripped, gone),))


def _stripped(gone: frozenset[Declared], step: Step) -> Step:
    remaining = (c for c in step.checks if Declared(step.name, c.channel, c.rule) not in gone)
    return replace(step, checks=tuple(remaining))
