"""The checks file, which `harness-lab learn` writes. It is data, and is never run as code."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import Field

from harness_lab.checks.rules import kinds, retired
from harness_lab.checks.rules.identity import digest
from harness_lab.checks.rules.rule import Rule
from harness_lab.checks.rules.rule_set import Refusals, RuleSet, StepRules
from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.files.limits import LARGEST_CHECKS_FILE, refuse_deep_nesting
from harness_lab.core.files.reading import read_versioned
from harness_lab.core.files.validation import InvalidData, Stored, refuse_misspelt_keys, validated
from harness_lab.core.values.discovery import declared_in
from harness_lab.core.values.notation import Notation


@cache
def rule_kinds() -> dict[str, type[Rule]]:
    """Each kind by its name in a checks file, in the order in which they are applied."""
    found: list[type[Rule]] = declared_in(kinds, "RULE") + declared_in(retired, "RULE")
    by_name = {kind.kind: kind for kind in sorted(found, key=lambda kind: kind.order)}
    if len(by_name) < len(found):
        raise TypeError(f"two kinds of rule share a name: {sorted(kind.kind for kind in found)}")
    return by_name


FORMAT = 3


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


class _Entry(Stored):
    reads: list[Notation] = Field(default=[])
    refusal_starts: list[str] = Field(default=[])
    refusal_keys: list[str] = Field(default=[])
    refusal_any_error: bool = False
    may_turn_down: bool = True
    rules: list[dict[str, Any]] = Field(default=[])
    canaries: list[list[Any]] = Field(default=[])


class _Document(Stored):
    steps: dict[str, _Entry]
    memorized: dict[str, Any] = Field(default={})


def read_rules(path: str) -> RuleSet:
    """The rules in a checks file."""
    document = read_versioned(path, "checks", FORMAT, LARGEST_CHECKS_FILE)
    rule_set = from_document(document, path)
    if not document.get("allows_unknown_keys"):
        _refuse_misspellings(document, path)
    return rule_set


def _refuse_misspellings(document: dict[str, Any], path: str) -> None:
    """A key that is ignored would leave a rule demanding less than its author thinks."""
    refuse_misspelt_keys(_Document, document, path)
    for name, entry in document["steps"].items():
        refuse_misspelt_keys(_Entry, entry, place := f"{path}: step {name!r}")
        for number, fields in enumerate(entry.get("rules", ()), 1):
            keys = [key for key in fields if key not in ("rule", "table")]
            refuse_misspelt_keys(rule_kinds()[fields["rule"]], keys, f"{place}, rule {number}")


def from_document(document: dict[str, Any], source: str) -> RuleSet:
    """Validates the content of a checks file. Errors name `source`."""
    refuse_deep_nesting(document, source)
    try:
        parsed = validated(_Document, document)
    except InvalidData as error:
        raise UsageError(f"{source}: not a checks file: {error}") from None
    if not parsed.steps:
        raise UsageError(f"{source}: it names no step, so it would check nothing")
    return {
        name: StepRules(
            list(_rules_in(entry.rules, parsed.memorized, f"{source}: step {name!r}")),
            Refusals(
                tuple(entry.refusal_starts), tuple(entry.refusal_keys), entry.refusal_any_error
            ),
            entry.canaries,
            entry.reads,
            entry.may_turn_down,
        )
        for name, entry in parsed.steps.items()
    }


def _rules_in(rules: list[dict[str, Any]], memorized: dict[str, Any], place: str) -> Iterator[Rule]:
    for number, fields in enumerate(rules, 1):
        try:
            rule = rule_from(fields, memorized)
        except UsageError as error:
            raise UsageError(f"{place}, rule {number}: {error}") from None
        if rule is not None:
            yield rule


def rule_from(fields: dict[str, Any], memorized: dict[str, Any]) -> Rule | None:
    """One rule of a checks file. None if its table was deleted, which is the way to forget it."""
    if fields.get("rule") is None:
        raise UsageError('it has no "rule" that names its kind')
    kind = str(fields["rule"])
    if kind not in rule_kinds():
        raise unknown_name("rule", kind, rule_kinds())
    if rule_kinds()[kind].memorizes and "table" in fields:
        if str(fields["table"]) not in memorized:
            return None
        fields = {**fields, "values": memorized[str(fields["table"])]}
    return validated(rule_kinds()[kind], fields)
