"""A rule set: the rules and canaries of each step."""

from dataclasses import dataclass, field
from typing import Any

from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.selectors import opened
from harness_lab.checks.rules.turned_down import ERROR_LABEL
from harness_lab.core.values.notation import Notation


@dataclass(frozen=True, slots=True)
class Refusals:
    """How a step says that it will not do what was asked: how the text starts, or a JSON key.

    With `any_error`, so does any text that starts with a label such as `KeyError:`.
    """

    starts: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    any_error: bool = False

    def include(self, output: Any) -> bool:
        if isinstance(output, str) and output.startswith(self.starts):
            return True
        if self.any_error and isinstance(output, str) and ERROR_LABEL.match(output):
            return True
        content = opened(output) if self.keys else None
        return isinstance(content, dict) and any(content.get(key) for key in self.keys)


@dataclass(slots=True)
class StepRules:
    """What was learned about one step. `reads` names the notations of its output beside JSON."""

    rules: list[Rule] = field(default_factory=list)
    refusals: Refusals = field(default_factory=Refusals)
    canaries: list[list[Any]] = field(default_factory=list)
    reads: list[Notation] = field(default_factory=list)
    # Whether a call that the step turned down is only unusual, and no fault.
    may_turn_down: bool = True

    def applying_to(self, output: Any, rules: list[Rule] | None = None) -> list[Rule]:
        """Of `rules`, or of all. A refusal has none of the usual shape, but can be mangled."""
        rules = self.rules if rules is None else rules
        if self.refusals.include(output):
            return [r for r in rules if r.refused_too or r.applies_to_refusals]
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
