"""A rulebook: the rules and canaries of each step, and their form in a checks file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from harness_lab.errors import UsageError, unknown_name
from harness_lab.rules.amounts import Bill, Computes
from harness_lab.rules.conditions import Keeps, Trigger
from harness_lab.rules.echo import Echo
from harness_lab.rules.likeness import Twins, Whole
from harness_lab.rules.memory import Agrees, Fresh, Grounded, Known, digest
from harness_lab.rules.numbers import Sum
from harness_lab.rules.rule import Rule
from harness_lab.rules.selectors import opened
from harness_lab.rules.shape import Shape
from harness_lab.rules.text import Clean, Lines, Turns, Uncut
from harness_lab.values.paths import format_path

FORMAT = 1

# In the order in which they are applied: the plainest objection makes the best message.
KINDS: dict[str, type[Rule]] = {
    kind.kind: kind
    for kind in (
        *(Shape, Clean, Lines, Turns, Echo, Sum, Bill, Computes, Trigger, Keeps),
        *(Agrees, Twins, Uncut, Known, Fresh, Grounded, Whole),
    )
}
FOR_REFUSALS_TOO = (Clean, Uncut)
_MEMORIZING = ("known", "uncut")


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
    rules: list[Rule] = field(default_factory=list)
    refusals: Refusals = field(default_factory=Refusals)
    canaries: list[list[Any]] = field(default_factory=list)

    def applying_to(self, output: Any) -> list[Rule]:
        """A refusal has none of the usual shape, but it can still be mangled."""
        if self.refusals.include(output):
            return [r for r in self.rules if r.refused_too or isinstance(r, FOR_REFUSALS_TOO)]
        return self.rules

    def to_dict(self) -> dict[str, Any]:
        entry = {
            "refusal_starts": list(self.refusals.starts),
            "refusal_keys": list(self.refusals.keys),
            "rules": [rule.to_dict() for rule in self.rules],
            "canaries": self.canaries,
        }
        return {key: value for key, value in entry.items() if value}


Rulebook = dict[str, StepRules]


def to_document(book: Rulebook, **about: Any) -> dict[str, Any]:
    """Memorized values go to the end, once each, where they are easy to read past or delete."""
    steps = {name: entry.to_dict() for name, entry in book.items()}
    memorized: dict[str, Any] = {}
    for rule in (rule for entry in steps.values() for rule in entry.get("rules", ())):
        if rule["rule"] in _MEMORIZING:
            values = rule.pop("values")
            rule["table"] = f"{rule['at'].rpartition('.')[2]}-{digest(values)[:6]}"
            memorized[rule["table"]] = values
    return {"format": FORMAT, **about, "steps": steps, "memorized": memorized}


class _Entry(BaseModel):
    model_config = ConfigDict(strict=True)

    refusal_starts: list[str] = []
    refusal_keys: list[str] = []
    rules: list[dict[str, Any]] = []
    canaries: list[list[Any]] = []


class _Document(BaseModel):
    model_config = ConfigDict(strict=True)

    steps: dict[str, _Entry]
    memorized: dict[str, Any] = {}


def from_document(document: dict[str, Any], source: str) -> Rulebook:
    try:
        parsed = _Document.model_validate(document)
    except ValidationError as error:
        raise UsageError(f"{source}: not a checks file: {_first_problem(error)}") from None
    return {
        name: StepRules(
            list(_rules_in(entry.rules, parsed.memorized, f"{source}: step {name!r}")),
            Refusals(tuple(entry.refusal_starts), tuple(entry.refusal_keys)),
            entry.canaries,
        )
        for name, entry in parsed.steps.items()
    }


def _rules_in(rules: list[dict[str, Any]], memorized: dict[str, Any], place: str) -> Iterator[Rule]:
    for number, fields in enumerate(rules, 1):
        kind = str(fields.get("rule"))
        if kind in _MEMORIZING and "table" in fields:
            if str(fields["table"]) not in memorized:
                continue  # Deleting a table is the way to forget it.
            fields = {**fields, "values": memorized[fields["table"]]}
        try:
            if kind not in KINDS:
                raise unknown_name("rule", kind, KINDS)
            rule = KINDS[kind].model_validate(fields)
            if isinstance(rule, Shape):
                _ = rule.compiled
        except (ValidationError, UsageError) as error:
            problem = _first_problem(error) if isinstance(error, ValidationError) else error
            raise UsageError(f"{place}, rule {number}: {problem}") from None
        yield rule


def _first_problem(error: ValidationError) -> str:
    first = error.errors(include_url=False)[0]
    reason = "Input should be an object" if first["type"] == "model_type" else first["msg"]
    return f"at {format_path(first['loc'])}: {reason.removeprefix('Value error, ')}"
