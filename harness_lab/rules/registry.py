"""Finds the kinds of rule, so that a new kind is one new file in `rules/kinds/`."""

import importlib
import pkgutil
from functools import cache

from harness_lab.rules import kinds
from harness_lab.rules.rule import Rule


@cache
def rule_kinds() -> dict[str, type[Rule]]:
    """Each kind by its name in a checks file, in the order in which they are applied."""
    found: list[type[Rule]] = []
    for file in pkgutil.iter_modules(kinds.__path__, f"{kinds.__name__}."):
        defined = vars(importlib.import_module(file.name)).values()
        classes = (c for c in defined if isinstance(c, type) and c.__module__ == file.name)
        found += (c for c in classes if issubclass(c, Rule))
    by_name = {kind.kind: kind for kind in sorted(found, key=lambda kind: kind.order)}
    if len(by_name) < len(found):
        raise TypeError(f"two kinds of rule share a name: {sorted(kind.kind for kind in found)}")
    return by_name
