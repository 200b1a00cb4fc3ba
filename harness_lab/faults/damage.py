"""Applies an operator to a value: picks the part, and rebuilds the value around it."""

from typing import Any, NamedTuple

from harness_lab.faults.model import Operator, Strike
from harness_lab.values.compare import same
from harness_lab.values.parts import part_at, replace_part, walk
from harness_lab.values.paths import Path


class Damage(NamedTuple):
    value: Any
    path: Path


def apply_operator(
    operator: Operator, value: Any, strike: Strike, path: Path | None = None
) -> Damage | None:
    """None when there is nothing to act on. Without a path, the strike's seed picks the part."""
    for site, part in _sites(operator, value, strike.seed, path):
        damaged = operator.damage(part, strike)
        if not same(part, damaged):
            return Damage(replace_part(value, site, damaged), site)
    return None


def _sites(operator: Operator, value: Any, seed: int, path: Path | None) -> list[tuple[Path, Any]]:
    if path is None and not operator.whole:
        sites = [site for site in walk(value) if operator.acts_on(site[1])]
        first = seed % len(sites) if sites else 0
        return sites[first:] + sites[:first]
    if path and operator.whole:
        return []
    try:
        part = part_at(value, path or ())
    except LookupError:
        return []
    return [(path or (), part)] if operator.acts_on(part) else []
