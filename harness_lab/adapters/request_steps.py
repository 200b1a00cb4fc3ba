"""Accounts for a request as steps. Logs, spans, the proxy and the frameworks all do it here.

These steps are stand-ins with no input: nothing shows what a part was made from, and a check
against an undamaged input would catch injected faults and no real one. Each function gives back
the parts that a fault has changed, for the source to write into what the model is sent.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from harness_lab.chat.request import Parts
from harness_lab.checks.suites.messages import REQUEST_PARTS
from harness_lab.core.records.check import Check
from harness_lab.core.records.step import Step
from harness_lab.core.records.step_name import StepKind, StepName
from harness_lab.core.values.compare import same
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.scope import current_scope
from harness_lab.sweep.faults.wire_sites import Site, on_wire

# Calls a step with its arguments, in some run.
Cross = Callable[..., Any]


def cross_here(step: Step, *args: Any) -> Any:
    """Calls the step in the run that this thread or task is in, if any."""
    scope = current_scope.get()
    return step.body(*args) if scope is None else scope.cross(step, args, {})


def cross_parts(parts: Parts, cross: Cross = cross_here, agent: str = "") -> Parts:
    """Calls the step of each part. `agent` tells apart the models of one run."""
    changed = {}
    for part, value in parts.items():
        make = _text_step if type(value) is str else stand_in
        name = str(StepName(part, StepKind.REQUEST, agent))
        sent = cross(make("prompt", name, value, REQUEST_PARTS[part]))
        if sent is not value and not same(sent, value):
            changed[part] = sent
    return changed


def stand_in(
    layer: str, name: str, value: Any, checks: tuple[Check, ...], site: Site = "request"
) -> Step:
    """A step that only gives the value."""

    def sent(*_: Any) -> Any:
        return value

    declared_layers[name] = layer
    return Step(layer, name, on_wire(site, sent), False, checks, stand_in=True, origin="derived")


# The instructions come again on every turn, and a new step must have its checks added anew.
_text_step = lru_cache(maxsize=16)(stand_in)
