"""Finds the kinds of rule, so that a new kind is one new file in `rules/kinds/`."""

from functools import cache

from harness_lab.checks.rules import kinds, retired
from harness_lab.checks.rules.rule import Rule
from harness_lab.core.values.discovery import declared_in


@cache
def rule_kinds() -> dict[str, type[Rule]]:
    """Each kind by its name in a checks file, in the order in which they are applied."""
    found: list[type[Rule]] = declared_in(kinds, "RULE") + declared_in(retired, "RULE")
    by_name = {kind.kind: kind for kind in sorted(found, key=lambda kind: kind.order)}
    if len(by_name) < len(found):
        raise TypeError(f"two kinds of rule share a name: {sorted(kind.kind for kind in found)}")
    return by_name
