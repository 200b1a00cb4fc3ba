"""The checks file, which `harness-lab learn` writes. It is data, and is never run as code."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from harness_lab.errors import UsageError, unknown_name
from harness_lab.files.limits import refuse_deep_nesting
from harness_lab.files.reading import read_versioned
from harness_lab.rules.identity import digest
from harness_lab.rules.registry import rule_kinds
from harness_lab.rules.rule import Rule
from harness_lab.rules.rule_set import Refusals, RuleSet, StepRules
from harness_lab.values.paths import format_path

FORMAT = 1


def to_document(rule_set: RuleSet, **about: Any) -> dict[str, Any]:
    """Memorized values go to the end, once each, where they are easy to read past or delete."""
    steps = {name: entry.to_dict() for name, entry in rule_set.items()}
    memorized: dict[str, Any] = {}
    for rule in (rule for entry in steps.values() for rule in entry.get("rules", ())):
        if rule_kinds()[rule["rule"]].memorizes:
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


def read_rules(path: str) -> RuleSet:
    """The rules in a checks file."""
    return from_document(read_versioned(path, "checks", FORMAT), path)


def from_document(document: dict[str, Any], source: str) -> RuleSet:
    """Validates the content of a checks file. Errors name `source`."""
    refuse_deep_nesting(document, source)
    try:
        parsed = _Document.model_validate(document)
    except ValidationError as error:
        raise UsageError(f"{source}: not a checks file: {_first_problem(error)}") from None
    if not parsed.steps:
        raise UsageError(f"{source}: it names no step, so it would check nothing")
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
        try:
            if kind not in rule_kinds():
                raise unknown_name("rule", kind, rule_kinds())
            if rule_kinds()[kind].memorizes and "table" in fields:
                if str(fields["table"]) not in memorized:
                    continue  # Deleting a table is the way to forget it.
                fields = {**fields, "values": memorized[str(fields["table"])]}
            rule = rule_kinds()[kind].model_validate(fields)
        except (ValidationError, UsageError) as error:
            problem = _first_problem(error) if isinstance(error, ValidationError) else error
            raise UsageError(f"{place}, rule {number}: {problem}") from None
        yield rule


def _first_problem(error: ValidationError) -> str:
    first = error.errors(include_url=False)[0]
    reason = "Input should be an object" if first["type"] == "model_type" else first["msg"]
    return f"at {format_path(first['loc'])}: {reason.removeprefix('Value error, ')}"
