"""Turns a rulebook into checks on steps, and into one check on the whole run."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from harness_lab.checks.checkset import CheckSet
from harness_lab.records.check import Blame, Check, RunCheck
from harness_lab.records.diagnosis import Channel
from harness_lab.records.objection import Objection
from harness_lab.records.run import Run
from harness_lab.records.step import Step
from harness_lab.records.trace import Call, Trace
from harness_lab.rules.call_view import CallView
from harness_lab.rules.rule import Rule
from harness_lab.rules.rule_set import Rulebook

_NO_REASONS = ("", "true", "false", "none", "null")
_CHANNELS: tuple[Channel, ...] = ("contract", "relation")


def checks_from(book: Rulebook, file: str | None = None) -> CheckSet:
    """Rules that come from a `file` may not pass in silence where they match no step."""
    return CheckSet(
        edits=(partial(_with_rules, book),),
        run_checks=(RunCheck(None, "learned", partial(_judge_run, book, file)),),
        files=((file, tuple(book)),) if file else (),
    )


def _with_rules(book: Rulebook, step: Step) -> Step:
    entry = book.get(step.name)
    if entry is None:
        return step
    checks = tuple(
        Check(channel, "learned", partial(_objection, book, step, channel))
        for channel in _CHANNELS
        if any(rule.channel == channel and not rule.blames for rule in entry.rules)
    )
    can_say_no = step.rejects is not None or step.raises
    canaries = tuple(map(tuple, entry.canaries)) if can_say_no else ()
    return step.extended({"checks": checks, "canaries": canaries})


def _objection(
    book: Rulebook, step: Step, channel: Channel, output: Any, call: Call, trace: Trace
) -> str | None:
    # A checker's reason is its own verdict, even if it never had to give one while learning.
    if isinstance(output, str) and output.lower() not in _NO_REASONS and step.says_no(output):
        return None
    scene = CallView(call, trace)
    rules = book[step.name].applying_to(scene.output)
    reason = _first_reason([r for r in rules if r.channel == channel and not r.blames], scene)
    # A tool that was given a made-up id answers oddly. The run check then names the maker.
    if reason and channel == "relation" and _first_bad_input(book, trace):
        return None
    return reason


def _first_reason(rules: list[Rule], scene: CallView) -> str | None:
    return next(filter(None, (rule.objection(scene) for rule in rules)), None)


def _first_bad_input(book: Rulebook, trace: Sequence[Call]) -> Blame | None:
    """Judged only once the step has answered: a guess that a tool turns down is healthy."""
    for call in list(trace):
        entry = book.get(call.step)
        if entry is None or call.raised or not any(rule.blames for rule in entry.rules):
            continue
        scene = CallView(call, trace)
        for rule in entry.applying_to(scene.output):
            reason = rule.objection(scene) if rule.blames else None
            if reason and (maker := next(scene.earlier(str(rule.blames)), None)):
                sentence = f"{reason}, in the input of {call.step}"
                return Blame(Objection.reworded(reason, sentence), maker.call)
    return None


def _judge_run(book: Rulebook, file: str | None, run: Run) -> Blame | bool:
    if file and run.trace and not any(call.step in book for call in run.trace):
        warnings.warn(f"{file} has no rule for any step of this run", stacklevel=1)
    return _first_bad_input(book, run.trace) or True
