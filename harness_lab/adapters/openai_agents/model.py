"""Makes a step of each call of a model."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from agents import FunctionTool, Model, ModelBehaviorError, ModelProvider
from agents.run_config import ModelInputData
from openai.types.responses import ResponseCompletedEvent

from harness_lab.adapters.attached.flow import each_async, flowing_async
from harness_lab.adapters.attached.site import Site
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.attached.views import Lens
from harness_lab.adapters.openai_agents.messages import EVENTS, RESPONSE, show_model_input
from harness_lab.adapters.openai_agents.request import parts_of, with_parts
from harness_lab.adapters.openai_agents.tools import arguments_schema, record_fixed_approvals
from harness_lab.chat.messages import calls_in
from harness_lab.checks.stock import on_output
from harness_lab.checks.suites.model import REPLY_SHAPE, reply_checks
from harness_lab.core.records.check import Check
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import describe_error

_POSITIONAL = (
    "system_instructions",
    "input",
    "model_settings",
    "tools",
    "output_schema",
    "handoffs",
    "tracing",
)
_REQUEST = Lens(show_model_input, lambda _, native: native)


def model_site(steps: Steps, request: dict[str, Any], shows: Lens = RESPONSE) -> Site:
    functions = [tool for tool in request.get("tools", ()) if isinstance(tool, FunctionTool)]
    tools = {tool.name: arguments_schema(tool) for tool in functions}
    tools |= {handoff.tool_name: None for handoff in request.get("handoffs", ())}
    checks = (*reply_checks(tools), _output_check(request.get("output_schema")))
    return steps.declare(
        "model", "model", contract=REPLY_SHAPE, tolerated=checks, sees=_REQUEST, shows=shows
    )


def _output_check(schema: Any) -> Check:
    def output_fits(reply: Any) -> str | None:
        if schema is None or schema.is_plain_text() or calls_in(reply) or reply.get("holds"):
            return None
        try:
            schema.validate_json(reply.get("content"))
        except ModelBehaviorError as error:
            return Objection.at(("content",), f"not a {schema.name()}: {describe_error(error)}")
        return None

    return on_output(output_fits)


@Model.register
class SteppedModel:
    """Not a subclass, so that every other method, known or not, is the wrapped model's."""

    def __init__(self, model: Any, steps: Steps) -> None:
        self._model, self._steps = model, steps

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_model"), name)

    async def get_response(self, *args: Any, **kwargs: Any) -> Any:
        reply, tools = await self._cross(self._model.get_response, RESPONSE, args, kwargs)
        record_fixed_approvals(self._steps, tools, lambda: RESPONSE.show(reply))
        return reply

    async def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async def ask(*args: Any, **kwargs: Any) -> Any:
            return await flowing_async(self._model.stream_response(*args, **kwargs))

        reply, tools = await self._cross(ask, EVENTS, args, kwargs)
        # The SDK acts on the last event, so that waits until the reply is checked.
        ending: list[Any] = []
        async with aclosing(each_async(reply)) as events:
            async for event in events:
                if ending or isinstance(event, ResponseCompletedEvent):
                    ending.append(event)
                else:
                    yield event
        record_fixed_approvals(self._steps, tools, lambda: EVENTS.show(ending))
        for event in ending:
            yield event

    async def _cross(self, ask: Any, shows: Lens, args: Any, kwargs: dict[str, Any]) -> Any:
        request = {**dict(zip(_POSITIONAL, args, strict=False)), **kwargs}
        # The reply is held against the tools that the agent has, whatever a fault offered.
        site = model_site(self._steps, request, shows)
        if changed := self._steps.cross_request(parts := parts_of(request)):
            request = with_parts(request, changed)
            args = [request[name] for name in _POSITIONAL[: len(args)]]
            kwargs = {name: request[name] for name in kwargs}
        sent = ModelInputData(request["input"], request["system_instructions"])
        reply = await site.asking(self._model, parts, changed).call_async(
            lambda _: ask(*args, **kwargs), sent
        )
        return reply, request["tools"]


class SteppedProvider(ModelProvider):
    """For the models that are given by name."""

    def __init__(self, provider: ModelProvider, steps: Steps) -> None:
        self._provider, self._steps = provider, steps

    def get_model(self, model_name: str | None) -> Any:
        return stepped_model(self._provider.get_model(model_name), self._steps)

    async def aclose(self) -> None:
        await self._provider.aclose()


def stepped_model(model: Any, steps: Steps) -> Any:
    is_new = isinstance(model, Model) and not isinstance(model, SteppedModel)
    return SteppedModel(model, steps) if is_new else model
