"""Accounts for a request as steps. Logs, spans, the proxy and the frameworks all do it here.

These steps are stand-ins with no input: nothing shows what a part was made from, and a check
against an undamaged input would catch injected faults and no real one. Each function gives back
the parts that a fault has changed, for the source to write into what the model is sent.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from harness_lab.chat.model import ToolCall
from harness_lab.chat.request import Parts, Request, new_results, parts_of, with_parts
from harness_lab.checks.suites.prompt import REQUEST_PARTS
from harness_lab.checks.suites.tool import SENT_RESULT
from harness_lab.faults.wire_sites import on_wire
from harness_lab.records.check import Check
from harness_lab.records.step import Step
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.scope import current_scope
from harness_lab.values.compare import same

# Calls a step with its arguments, in some run.
Cross = Callable[..., Any]


def cross_here(step: Step, *args: Any) -> Any:
    """Calls the step in the run that this thread or task is in, if any."""
    scope = current_scope.get()
    return step.body(*args) if scope is None else scope.cross(step, args, {})


def part_name(part: str, prefix: str = "") -> str:
    """The name of a part's step."""
    return f"{prefix}request:{part}"


def cross_parts(parts: Parts, cross: Cross = cross_here, prefix: str = "") -> Parts:
    """Calls the step of each part. `prefix` tells apart the models of one run."""
    changed = {}
    for part, value in parts.items():
        make = _text_step if type(value) is str else _stand_in
        sent = cross(make("prompt", part_name(part, prefix), value, REQUEST_PARTS[part]))
        if sent is not value and not same(sent, value):
            changed[part] = sent
    return changed


def cross_whole_request(
    request: Request,
    cross: Cross = cross_here,
    prefix: str = "",
    held: Mapping[str, ToolCall] | None = None,
) -> Request:
    """For a request seen on the wire: its new tool results, then its other parts.

    The results get the steps that a log gives them. It returns `request` itself unless a fault hit.
    `held` has the calls of earlier replies by their ids, for a request that leaves them out.
    """
    request = cross_results(request, cross, prefix, held)
    changed = cross_parts(parts_of(request), cross, prefix)
    return with_parts(request, changed) if changed else request


def cross_results(
    request: Request, cross: Cross, prefix: str = "", held: Mapping[str, ToolCall] | None = None
) -> Request:
    """Calls the step of each tool result that the model is sent for the first time."""
    for result in new_results(request, held):
        step = _stand_in("tool", f"{prefix}tool:{result.tool}", result.content, SENT_RESULT)
        if not same(sent := cross(step, result.call), result.content):
            request = result.replaced_in(request, sent)
    return request


def _stand_in(layer: str, name: str, value: Any, checks: tuple[Check, ...]) -> Step:
    def sent(*_: Any) -> Any:
        return value

    declared_layers[name] = layer
    return Step(
        layer, name, on_wire("request", sent), False, checks, stand_in=True, origin="derived"
    )


# The instructions come again on every turn, and a new step must have its checks added anew.
_text_step = lru_cache(maxsize=16)(_stand_in)
