"""Turns a rule set into checks on steps, and into one check on the whole run."""

import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from harness_lab.checks.rules.call_view import (
    CallView,
    Chat,
    InstructionsView,
    LooksFurther,
    OutputView,
    RunViews,
    is_converted,
)
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.rule_set import RuleSet, StepRules, notations_of
from harness_lab.core.records.check import Blame, Check, RunCheck
from harness_lab.core.records.finding import Channel, Objection
from harness_lab.core.records.run import Run
from harness_lab.core.records.step import Step
from harness_lab.core.records.trace import Call, Trace

_NO_REASONS = ("", "true", "false", "none", "null")
_CHANNELS: tuple[Channel, ...] = ("contract", "relation")
_RUNS_AT_ONCE = 8
_TEXTS_REMEMBERED = 256
_LONGEST_REMEMBERED = 1 << 15


class _Due:
    """Picks, of some rules on a step's output, those that one call must be held to."""

    def __init__(self, entry: StepRules, rules: list[Rule]) -> None:
        self._entry = entry
        self._general = [rule for rule in rules if rule.tool is None]
        # A model has rules for every tool, and a reply calls one or two.
        self._by_tool: dict[str, list[Rule]] = {}
        for rule in rules:
            if rule.tool is not None:
                self._by_tool.setdefault(rule.tool, []).append(rule)
        self._unsettled: dict[str, list[Rule]] = {}
        self._for_instructions: tuple[str | None, list[Rule]] = None, []

    def on(self, view: CallView) -> list[Rule]:
        """Instructions and tool results come again, and then need no rule that read only them."""
        text = view.text
        if text is None and type(view.output) is Chat:
            return self._on_chat(view)
        if text is None or len(text) > _LONGEST_REMEMBERED:
            return self._applying(view)
        if (rules := self._unsettled.get(text)) is None:
            if len(self._unsettled) >= _TEXTS_REMEMBERED:
                self._unsettled = {}
            alone = OutputView(text, view.output)
            rules = [rule for rule in self._applying(view) if not _is_settled(rule, alone)]
            self._unsettled[text] = rules
        return rules

    def _on_chat(self, view: CallView) -> list[Rule]:
        rules = self._applying(view)
        if rules is not self._general or is_converted(view.output):
            return rules
        text, (known, unsettled) = view.output["instructions"], self._for_instructions
        if text != known:
            alone = InstructionsView(text)
            unsettled = [rule for rule in rules if not _is_settled(rule, alone)]
            self._for_instructions = text, unsettled
        return unsettled

    def _applying(self, view: CallView) -> list[Rule]:
        rules = self._general
        for tool in dict(view.tool_calls) if self._by_tool else ():
            rules = rules + self._by_tool.get(tool, [])
        return self._entry.applying_to(view, rules)


def _is_settled(rule: Rule, alone: OutputView) -> bool:
    try:
        return not isinstance(rule.verdict(alone), str)
    except (LooksFurther, Exception):
        return False


class AppliedRules:
    """A rule set in use. It reads each call of a run once, however many rules look at it."""

    def __init__(self, rule_set: RuleSet, file: str | None = None) -> None:
        self._rule_set = rule_set
        self._file = file
        self._notations = notations_of(rule_set)
        self._on_outputs = {name: _by_channel(entry) for name, entry in rule_set.items()}
        self._on_inputs = {name: _by_blamed_layer(entry.rules) for name, entry in rule_set.items()}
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
            Check(channel, "learned", partial(self._objection, step, channel, due))
            for channel, due in self._on_outputs[step.name].items()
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
        self, step: Step, channel: Channel, due: _Due, output: Any, call: Call, trace: Trace
    ) -> str | None:
        # A checker's reason is its own verdict, even if it never had to give one while learning.
        if isinstance(output, str) and output.lower() not in _NO_REASONS and step.says_no(output):
            return None
        views, entry = self._views(trace), self._rule_set[step.name]
        view = views.of(call)
        reason = _gravest(due.on(view), view, entry)
        # A tool that was given a made-up id answers oddly. The run check then names the maker.
        if reason and channel == "relation" and (blame := self._bad_input(view)):
            return reason if getattr(blame.reason, "severity", None) == "unusual" else None
        return reason

    def _judge_run(self, run: Run) -> list[Blame] | bool:
        if self._file and run.trace and not any(call.step in self._rule_set for call in run.trace):
            warnings.warn(f"{self._file} has no rule for any step of this run", stacklevel=1)
        views = self._views(run.trace)
        self._runs.pop(id(run.trace), None)
        return self._bad_inputs(run.trace, views) or True

    def _bad_inputs(self, trace: Trace, views: RunViews) -> list[Blame]:
        judged = [call for call in trace if self._on_inputs.get(call.step) and not call.raised]
        return [blame for call in judged if (blame := self._bad_input(views.of(call)))]

    def _bad_input(self, view: CallView) -> Blame | None:
        """Judged only once the step has answered: a guess that a tool turns down is healthy."""
        entry = self._rule_set[view.call.step]
        for layer, rules in self._on_inputs[view.call.step].items():
            reason = _gravest(entry.applying_to(view, rules), view, entry)
            if reason and (maker := next(view.earlier(layer), None)):
                sentence = f"{reason}, in the input of {view.call.step}"
                return Blame(Objection.reworded(reason, sentence), maker.call)
        return None


def _by_channel(entry: StepRules) -> dict[Channel, _Due]:
    return {
        channel: _Due(entry, rules)
        for channel in _CHANNELS
        if (rules := [r for r in entry.rules if r.channel == channel and not r.blames])
    }


def _by_blamed_layer(rules: list[Rule]) -> dict[str, list[Rule]]:
    layers = dict.fromkeys(rule.blames for rule in rules if rule.blames)
    return {layer: [rule for rule in rules if rule.blames == layer] for layer in layers}


def _gravest(rules: Iterable[Rule], view: CallView, entry: StepRules) -> Objection | None:
    """The first fault, or else the first that is unusual."""
    unusual = None
    for rule in rules:
        if reason := rule.objection(view, may_turn_down=entry.may_turn_down):
            if reason.severity == "fault":
                return reason
            unusual = unusual or reason
    return unusual
