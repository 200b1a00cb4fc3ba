"""Operators of class `crash`: the step raises or never returns."""

import threading
from typing import Any

from harness_lab.sweep.faults.model import Example, FaultContext, Operator

_ANY = Example({"total": 22.6})


def _raise(_: Any, context: FaultContext) -> Any:
    raise RuntimeError("unexpected state")


def _hang(_: Any, context: FaultContext) -> Any:
    if not context.step.is_async:
        return threading.Event().wait()
    import asyncio

    return asyncio.Event().wait()


OPERATORS = (
    Operator(
        "raise",
        "crash",
        _raise,
        "Raises an ordinary exception",
        example=_ANY,
        whole=True,
        skips_body=True,
    ),
    Operator(
        "hang",
        "crash",
        _hang,
        "Never returns; only a timeout ends it",
        example=_ANY,
        whole=True,
        skips_body=True,
        by_request=True,
    ),
)
