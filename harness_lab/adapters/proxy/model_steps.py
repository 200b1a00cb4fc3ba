"""A request to a model and its reply as steps."""

from collections.abc import Mapping
from dataclasses import replace

from harness_lab.adapters.proxy.watch import Watch, wire_step
from harness_lab.adapters.request_steps import cross_whole_request
from harness_lab.chat.model import ToolCall
from harness_lab.chat.request import history_of, with_history
from harness_lab.checks.suites.context import STAND_IN_CHECKS
from harness_lab.checks.suites.model_wire import WIRE_REPLY, Request
from harness_lab.records.step import Body, Step
from harness_lab.values.compare import same


async def cross_request(
    watch: Watch, request: Request, held: Mapping[str, ToolCall] | None = None
) -> Request:
    """The history's step has no input, since a proxy never sees what a request was made from.

    A relation to an undamaged input would catch injected faults, and no real one.
    """
    request = cross_whole_request(request, watch.cross_now, held=held)
    context = history_of(request)

    async def model_request() -> Request:
        return context

    step = wire_step("request", "context", "model_request", model_request, tuple(STAND_IN_CHECKS))
    sent = await watch.cross(step)
    return request if same(sent, context) else with_history(request, sent)


def reply_step(fetch: Body, *, costly: bool, url: str = "") -> Step:
    """The `url` may name the model. Its query may hold a key, and is left out."""
    step = wire_step("model", "model", "model_reply", fetch, WIRE_REPLY, costly=costly)
    return replace(step, sent_with=url.partition("?")[0])
