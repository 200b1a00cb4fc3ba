"""The stock checks that a checks file may name. They live a floor up, and enter themselves here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from harness_lab.core.records.check import Check, RunCheck
from harness_lab.core.records.trace import Call, Trace


class StepCheck(NamedTuple):
    """`is_tried_by(call, trace)` says whether passing on that call says anything for the check."""

    check: Check
    layers: tuple[str, ...]
    is_tried_by: Callable[[Call, Trace], bool]


class WholeRunCheck(NamedTuple):
    """Stored with a step of `layer`. `make(*allowed)` gives the check, and `allowed_by(traces)`
    the steps that healthy runs show it must allow, or None where they speak against the check.
    `caught_in(traces)` gives the steps that it must allow to accept every one of those runs."""

    make: Callable[..., RunCheck]
    layer: str
    allowed_by: Callable[[Sequence[Trace]], list[str] | None]
    caught_in: Callable[[Sequence[Trace]], list[str]] = lambda traces: []


STEP_CHECKS: dict[str, StepCheck] = {}
WHOLE_RUN_CHECKS: dict[str, WholeRunCheck] = {}
