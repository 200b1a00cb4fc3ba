"""Finds the declared checks that a bench would score as well without."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from harness_lab.advise.trial_set import Aim, TrialSet
from harness_lab.checks.checkset import CheckSet
from harness_lab.engine.score import DETECTED
from harness_lab.engine.trial import TrialRun
from harness_lab.records.finding import is_fault
from harness_lab.records.step import Step
from harness_lab.runtime.recorder import steps_in


class Declared(NamedTuple):
    step: str
    channel: str
    rule: str


class IdleCheck(NamedTuple):
    """`fired` counts the trials that it objected in; something else catches each of those too."""

    step: str
    channel: str
    rule: str
    fired: int


class TrialSummary(NamedTuple):
    """How well a trial went, and the checks that objected in it."""

    is_detected: bool
    is_localized: bool
    objectors: frozenset[Declared]

    def is_as_good_as(self, other: "TrialSummary") -> bool:
        return self.is_detected >= other.is_detected and self.is_localized >= other.is_localized


def checks_in(attempt: TrialRun) -> list[Declared]:
    steps = steps_in(attempt.clean.trace).values()
    return [Declared(step.name, c.channel, c.rule) for step in steps for c in step.checks]


def summarize(attempt: TrialRun) -> TrialSummary:
    outcome = attempt.trial.outcome
    failed = {
        Declared(call.step, check.channel, check.check)
        for call in (attempt.run.trace if attempt.run else ())
        for check in call.failed_checks
        if is_fault(check.reason)
    }
    objectors = failed.intersection(checks_in(attempt))
    return TrialSummary(outcome in DETECTED, outcome == "localized", frozenset(objectors))


def idle_checks(
    trial_set: TrialSet, declared: list[Declared], summaries: dict[Aim, TrialSummary]
) -> list[IdleCheck]:
    """Takes them away one after another, so that of two that cover each other one is kept."""
    summaries = dict(summaries)
    gone: list[Declared] = []
    idle = []
    for check in reversed(declared):
        aims = [aim for aim, summary in summaries.items() if check in summary.objectors]
        without = CheckSet(edits=(partial(_stripped, frozenset([*gone, check])),))
        attempts = trial_set.again(without, aims)[0] if aims else {}
        after = {aim: summarize(attempt) for aim, attempt in attempts.items()}
        if all(aim in after and after[aim].is_as_good_as(summaries[aim]) for aim in aims):
            summaries |= after
            gone.append(check)
            idle.append(IdleCheck(*check, len(aims)))
    return idle[::-1]


def _stripped(gone: frozenset[Declared], step: Step) -> Step:
    remaining = (c for c in step.checks if Declared(step.name, c.channel, c.rule) not in gone)
    return replace(step, checks=tuple(remaining))
