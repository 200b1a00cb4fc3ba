"""Puts the checkout steps together with their checks and their 20 injection points."""

from collections.abc import Collection
from functools import partial
from typing import Any

from harness_lab.core.files.bundled import contracts_folder
from harness_lab.demos.checkout import references, steps
from harness_lab.demos.checkout.steps import make_order, orders
from harness_lab.sweep.bench import Bench
from harness_lab.sweep.engine.plan import Fault

LAYERS = ("prompt", "tool", "context", "guardrail", "verify")
DEFAULT_SEED = 7
DEFAULT_ROWS = 6

_OVERCHARGE = ([{"name": "ink", "qty": 2, "price": 10.0}], {"total": 23.6})

FAULTS = [
    fault
    for layer in LAYERS
    for fault in (
        Fault(layer, "raise"),
        Fault(layer, "no_output"),
        Fault(layer, "retype", path="$.total" if layer == "guardrail" else "$"),
        Fault(layer, "always_pass" if layer == "verify" else "change_number"),
    )
]


def checkout_bench(
    rows: int = DEFAULT_ROWS,
    *,
    contracts: Collection[str] = LAYERS,
    with_references: bool = True,
    with_canaries: bool = True,
) -> Bench:
    """The keywords take checks away, to show what each kind is worth."""
    checks: dict[str, dict[str, Any]] = {layer: {} for layer in LAYERS}
    for layer in contracts:
        checks[layer]["contract"] = contracts_folder() / "checkout" / f"{layer}.schema.json"
    for layer in LAYERS[:-1] if with_references else ():
        checks[layer]["reference"] = getattr(references, layer)
    if with_canaries:
        checks["verify"]["canaries"] = [_OVERCHARGE]
    return Bench(
        steps.checkout,
        cases=partial(make_order, rows=rows),
        answer=total_of,
        checks=checks,
        allow_effects=True,
        faults=FAULTS,
        strategy=orders,
        seed=DEFAULT_SEED,
    )


def total_of(output: dict[str, Any]) -> float:
    return float(output["checked"]["total"])
