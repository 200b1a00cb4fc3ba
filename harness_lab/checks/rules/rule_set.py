"""A rule set: the rules and canaries of each step."""

import re
from dataclasses import dataclass, field
from typing import Any

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.selectors import opened
from harness_lab.checks.rules.turned_down import unwrapped
from harness_lab.core.values.notation import Notation

_ERROR_LABEL = re.compile(r"(?i)[\w.]{0,60}(?:error|exception)\b[^\n:]{0,60}:")


@dataclass(frozen=True, slots=True)
class Refusals:
    """How a step says that it will not do what was asked: how the text starts, or a JSON key.

    With `any_error`, so does any text that starts with a label such as `KeyError:`. Only the
    files of earlier releases, and users, set that.
    """

    starts: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    any_error: bool = False

    def include(self, view: CallView) -> bool:
        if not (self.starts or self.keys or self.any_error):
            return False
        for text in (view.output, unwrapped(view.returned)):
            if isinstance(text, str) and text.startswith(self.starts):
                return True
            if self.any_error and isinstance(text, str) and _ERROR_LABEL.match(text):
                return True
        contents = (opened(view.output), unwrapped(view.output)) if self.keys else ()
        return any(isinstance(c, dict) and any(map(c.get, self.keys)) for c in contents)


@dataclass(slots=True)
class StepRules:
    """What was learned about one step. `reads` names the notations of its output beside JSON."""

    rules: list[Rule] = field(default_factory=list)
    refusals: Refusals = field(default_factory=Refusals)
    canaries: list[list[Any]] = field(default_factory=list)
    reads: list[Notation] = field(default_factory=list)
    # Whether a call that the step turned down is only unusual, and no fault.
    may_turn_down: bool = True

    def applying_to(self, view: CallView, rules: list[Rule]) -> list[Rule]:
        """A refusal has none of the usual shape, but can be mangled."""
        if self.refusals.include(view):
            return [r for r in rules if r.refused_too or r.applies_to_refusals]
        if view.call.layer == "tool" and any(rule.judges_alone(view) for rule in self.rules):
            return [r for r in rules if r.judges_alone(view) or r.applies_to_refusals]
        return rules

    def to_dict(self) -> dict[str, Any]:
        entry = {
            "reads": self.reads,
            "refusal_starts": list(self.refusals.starts),
            "refusal_keys": list(self.refusals.keys),
            "refusal_any_error": self.refusals.any_error,
            "rules": [rule.to_dict() for rule in self.rules],
            "canaries": self.canaries,
        }
        strict = {} if self.may_turn_down else {"may_turn_down": False}
        return {key: value for key, value in entry.items() if value} | strict


# By the name of the step.
RuleSet = dict[str, StepRules]


def notations_of(rule_set: RuleSet) -> dict[str, list[Notation]]:
    """How each step's output is read."""
    return {name: entry.reads for name, entry in rule_set.items()}
