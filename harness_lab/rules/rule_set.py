"""A rule set: the rules and canaries of each step."""

from dataclasses import dataclass, field
from typing import Any

from harness_lab.rules.rule import Rule
from harness_lab.rules.selectors import opened


@dataclass(frozen=True, slots=True)
class Refusals:
    """How a step says that it will not do what was asked: how the text starts, or a JSON key."""

    starts: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()

    def include(self, output: Any) -> bool:
        if isinstance(output, str) and output.startswith(self.starts):
            return True
        content = opened(output) if self.keys else None
        return isinstance(content, dict) and any(content.get(key) for key in self.keys)


@dataclass(slots=True)
class StepRules:
    """What was learned about one step."""

    rules: list[Rule] = field(default_factory=list)
    refusals: Refusals = field(default_factory=Refusals)
    canaries: list[list[Any]] = field(default_factory=list)

    def applying_to(self, output: Any) -> list[Rule]:
        """A refusal has none of the usual shape, but it can still be mangled."""
        if self.refusals.include(output):
            return [r for r in self.rules if r.refused_too or r.applies_to_refusals]
        return self.rules

    def to_dict(self) -> dict[str, Any]:
        entry = {
            "refusal_starts": list(self.refusals.starts),
            "refusal_keys": list(self.refusals.keys),
            "rules": [rule.to_dict() for rule in self.rules],
            "canaries": self.canaries,
        }
        return {key: value for key, value in entry.items() if value}


# By the name of the step.
RuleSet = dict[str, StepRules]
