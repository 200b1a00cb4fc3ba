"""The steps that a proxy makes, and which operators can act on each."""

from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar

from harness_lab.core.records.step import Body, Step
from harness_lab.sweep.faults.model import FaultContext, Operator

B = TypeVar("B", bound=Body)
# `making` is a request's part in a program that we can make fail as it builds that request.
Site = Literal["request", "making", "model", "mcp", "record"]

_SITE_ATTRIBUTE = "__harness_lab_wire__"
_PATIENCE_ATTRIBUTE = "__harness_lab_patience__"


def on_wire(site: Site, body: B) -> B:
    setattr(body, _SITE_ATTRIBUTE, site)
    return body


def site_of(step: Step) -> Site | None:
    return getattr(step.body, _SITE_ATTRIBUTE, None)


def is_model_reply(step: Step) -> bool:
    return site_of(step) == "model"


def is_mcp_reply(step: Step) -> bool:
    return site_of(step) == "mcp"


def giving_up(seconds: float | None, error: type[Exception], body: B) -> B:
    """For a body that stands in the client, where a stall would not meet the client's timeout."""
    setattr(body, _PATIENCE_ATTRIBUTE, (seconds, error))
    return body


async def _giving_up_after(seconds: float, error: type[Exception]) -> None:
    import asyncio

    await asyncio.sleep(seconds)
    raise error(f"no reply within {seconds:g} s")


def never(_: object, context: FaultContext) -> Awaitable[object]:
    """A stall waits inside the step, as a real one does, and leaves no mark in a reply."""
    import asyncio

    seconds, error = getattr(context.step.body, _PATIENCE_ATTRIBUTE, (None, Exception))
    return asyncio.Event().wait() if seconds is None else _giving_up_after(seconds, error)


_OWN_OPERATORS: dict[Site | None, Callable[[Step], bool]] = {
    "model": is_model_reply,
    "mcp": is_mcp_reply,
}


def fits(operator: Operator, step: Step) -> bool:
    """Whether the operator stands for a bug that the step could really have."""
    site = site_of(step)
    if site == "record":
        return False
    if site in _OWN_OPERATORS:
        return operator.fits_step is _OWN_OPERATORS[site]
    # A harness that crashes or hangs while it builds a request sends nothing for a proxy to see.
    if site == "request" and operator.skips_body:
        return False
    return operator.fits_step(step)
