"""Turns a rule set into checks on steps, and into one check on the whole run."""

import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from harness_lab.records.check import Blame, Check, RunCheck
from harness_lab.records.diagnosis import Channel
from harness_lab.records.objection import Objection
from harness_lab.records.run import Run
from harness_lab.records.step import Step
from harness_lab.records.trace import Call, Trace
from harness_lab.rules.call_view import CallView, RunViews
from harness_lab.rules.rule import Rule
from harness_lab.rules.rule_set import RuleSet, StepRules, notations_of

_NO_REASONS = ("", "true", "false", "none", "null")
_CHANNELS: tuple[Channel, ...] = ("contract", "relation")
_RUNS_AT_ONCE = 8

_ByTool = dict[str | None, list[Rule]]


class AppliedRules:
    """A rule set in use. It reads each call of a run once, however many rules look at it."""

    def __init__(self, rule_set: RuleSet, file: str | None = None) -> None:
        self._rule_set = rule_set
        self._file = file
        self._notations = notations_of(rule_set)
        self._runs: dict[int, RunViews] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return AppliedRules, (self._rule_set, self._file)

    @property
    def run_check(self) -> RunCheck:
        """The rules about a step's input, which blame the earlier call that made it."""
        return RunCheck(None, "learned", self._judge_run)

    def with_rules(self, step: Step) -> Step:
        """The step, with its rules as exit checks and with its canaries."""
        entry = self._rule_set.get(step.name)
        if entry is None:
            return step
        checks = tuple(
            Check(channel, "learned", partial(self._objection, step, channel, _by_tool(rules)))
            for channel in _CHANNELS
            if (rules := [r for r in entry.rules if r.channel == channel and not r.blames])
        )
        can_say_no = step.rejects is not None or step.raises
        canaries = tuple(map(tuple, entry.canaries)) if can_say_no else ()
        return step.extended({"checks": checks, "canaries": canaries})

    def _views(self, trace: Sequence[Call]) -> RunViews:
        # The views hold their trace, so no other trace can have its id.
        if (views := self._runs.get(id(trace))) is None:
            if len(self._runs) >= _RUNS_AT_ONCE:
                self._runs = {}
            views = self._runs[id(trace)] = RunViews(trace, self._notations)
        return views

    def _objection(
        self, step: Step, channel: Channel, rules: _ByTool, output: Any, call: Call, trace: Trace
    ) -> str | None:
        # A checker's reason is its own verdict, even if it never had to give one while learning.
        if isinstance(output, str) and output.lower() not in _NO_REASONS and step.says_no(output):
            return None
        view, entry = self._views(trace).of(call), self._rule_set[step.name]
        due = rules.get(None, [])
        if len(rules) > bool(due):
            due = [*due, *(rule for tool in dict(view.tool_calls) for rule in rules.get(tool, ()))]
        reason = _gravest(entry.applying_to(view.output, due), view)
        # A tool that was given a made-up id answers oddly. The run check then names the maker.
        if reason and channel == "relation" and (blame := _bad_input(entry, view)):
            return reason if getattr(blame.reason, "severity", None) == "unusual" else None
        return reason

    def _judge_run(self, run: Run) -> list[Blame] | bool:
        if self._file and run.trace and not any(call.step in self._rule_set for call in run.trace):
            warnings.warn(f"{self._file} has no rule for any step of this run", stacklevel=1)
        views = self._views(run.trace)
        self._runs.pop(id(run.trace), None)
        blames = (
            _bad_input(entry, views.of(call))
            for call in run.trace
            if (entry := self._rule_set.get(call.step)) and not call.raised
        )
        return [blame for blame in blames if blame] or True


def _by_tool(rules: list[Rule]) -> _ByTool:
    """A model has rules for every tool, and a reply calls one or two."""
    by_tool: _ByTool = {}
    for rule in rules:
        by_tool.setdefault(rule.tool, []).append(rule)
    return by_tool


def _gravest(rules: Iterable[Rule], view: CallView) -> Objection | None:
    """The first fault, or else the first that is unusual."""
    unusual = None
    for rule in rules:
        if reason := rule.objection(view):
            if reason.severity == "fault":
                return reason
            unusual = unusual or reason
    return unusual


def _bad_input(entry: StepRules, view: CallView) -> Blame | None:
    """Judged only once the step has answered: a guess that a tool turns down is healthy."""
    for layer in dict.fromkeys(rule.blames for rule in entry.rules if rule.blames):
        rules = [rule for rule in entry.rules if rule.blames == layer]
        reason = _gravest(entry.applying_to(view.output, rules), view)
        if reason and (maker := next(view.earlier(layer), None)):
            sentence = f"{reason}, in the input of {view.call.step}"
            return Blame(Objection.reworded(reason, sentence), maker.call)
    return None
