"""Turns a rule set into checks on steps, and into one check on the whole run."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from harness_lab.records.check import Blame, Check, RunCheck
from harness_lab.records.diagnosis import Channel
from harness_lab.records.objection import Objection
from harness_lab.records.run import Run
from harness_lab.records.step import Step
from harness_lab.records.trace import Call, Trace
from harness_lab.rules.call_view import CallView
from harness_lab.rules.rule import Rule
from harness_lab.rules.rule_set import RuleSet

_NO_REASONS = ("", "true", "false", "none", "null")
_CHANNELS: tuple[Channel, ...] = ("contract", "relation")


def run_check_of(rule_set: RuleSet, file: str | None) -> RunCheck:
    """The rules about a step's input, which blame the earlier call that made it."""
    return RunCheck(None, "learned", partial(_judge_run, rule_set, file))


def with_rules(rule_set: RuleSet, step: Step) -> Step:
    """The step, with its rules as exit checks and with its canaries."""
    entry = rule_set.get(step.name)
    if entry is None:
        return step
    checks = tuple(
        Check(channel, "learned", partial(_objection, rule_set, step, channel))
        for channel in _CHANNELS
        if any(rule.channel == channel and not rule.blames for rule in entry.rules)
    )
    can_say_no = step.rejects is not None or step.raises
    canaries = tuple(map(tuple, entry.canaries)) if can_say_no else ()
    return step.extended({"checks": checks, "canaries": canaries})


def _objection(
    rule_set: RuleSet, step: Step, channel: Channel, output: Any, call: Call, trace: Trace
) -> str | None:
    # A checker's reason is its own verdict, even if it never had to give one while learning.
    if isinstance(output, str) and output.lower() not in _NO_REASONS and step.says_no(output):
        return None
    view = CallView(call, trace)
    rules = rule_set[step.name].applying_to(view.output)
    reason = _first_reason([r for r in rules if r.channel == channel and not r.blames], view)
    # A tool that was given a made-up id answers oddly. The run check then names the maker.
    if reason and channel == "relation" and _first_bad_input(rule_set, trace):
        return None
    return reason


def _first_reason(rules: list[Rule], view: CallView) -> str | None:
    return next(filter(None, (rule.objection(view) for rule in rules)), None)


def _first_bad_input(rule_set: RuleSet, trace: Sequence[Call]) -> Blame | None:
    """Judged only once the step has answered: a guess that a tool turns down is healthy."""
    for call in list(trace):
        entry = rule_set.get(call.step)
        if entry is None or call.raised or not any(rule.blames for rule in entry.rules):
            continue
        view = CallView(call, trace)
        for rule in entry.applying_to(view.output):
            reason = rule.objection(view) if rule.blames else None
            if reason and (maker := next(view.earlier(str(rule.blames)), None)):
                sentence = f"{reason}, in the input of {call.step}"
                return Blame(Objection.reworded(reason, sentence), maker.call)
    return None


def _judge_run(rule_set: RuleSet, file: str | None, run: Run) -> Blame | bool:
    if file and run.trace and not any(call.step in rule_set for call in run.trace):
        warnings.warn(f"{file} has no rule for any step of this run", stacklevel=1)
    return _first_bad_input(rule_set, run.trace) or True
