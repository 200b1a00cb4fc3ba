"""The capability that makes steps of an agent's model and tools."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic_ai import DeferredToolRequests, exceptions
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.messages import InstructionPart, ModelResponse
from pydantic_ai.models import (
    CompletedStreamedResponse,
    Model,
    ModelRequestParameters,
    StreamedResponse,
)
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.toolsets import WrapperToolset

from harness_lab.adapters.attached.flow import each_async
from harness_lab.adapters.attached.records import context_recorded, record_approval
from harness_lab.adapters.attached.site import Site
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.attached.views import Lens, MessageView, altered
from harness_lab.adapters.pydantic_ai.messages import REPLY, is_part, restore_reply, show_history
from harness_lab.adapters.pydantic_ai.request import ModelInput, parts_of, with_parts
from harness_lab.chat.events import json_or_text
from harness_lab.chat.messages import field
from harness_lab.checks.suites.model import REPLY_SHAPE, reply_checks
from harness_lab.recorder.streams import Gathered
from harness_lab.runtime.recorder import output_may_go_ahead

CONTROL_FLOW = (
    exceptions.ModelRetry,
    exceptions.ToolFailed,
    exceptions.ApprovalRequired,
    exceptions.CallDeferred,
    exceptions.SkipModelRequest,
    exceptions.SkipToolExecution,
    exceptions.RetryModelRequest,
)


@dataclass
class SteppedCalls(AbstractCapability[Any]):
    """Innermost, so that the agent's own retries, fallbacks and hooks meet an injected fault."""

    steps: Steps

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def after_run(self, ctx: Any, *, result: Any) -> Any:
        if isinstance(waiting := result.output, DeferredToolRequests):
            for call in (*waiting.approvals, *waiting.calls):
                details = waiting.metadata.get(call.tool_call_id) or {}
                shown = {"arguments": json_or_text(call.args_as_json_str()), **details}
                record_approval(self.steps, call.tool_name, shown)
        return result

    def get_wrapper_model(self, model: Model) -> Model:
        return _SteppedModel(model, self.steps)

    def get_wrapper_toolset(self, toolset: Any) -> Any:
        return _SteppedToolset(toolset, self.steps)


def tool_site(steps: Steps, name: str, function: Any = None) -> Site:
    contract = function and steps.return_type(name, function)
    return steps.declare("tool", name, None, function, contract=contract, raises=CONTROL_FLOW)


@dataclass
class _SteppedToolset(WrapperToolset[Any]):
    steps: Steps

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: Any, tool: Any) -> Any:
        if tool.tool_def.kind != "output":
            if (stepped := self._with_step(name, tool)) is None:
                return await tool_site(self.steps, name).call_async(
                    lambda **args: self.wrapped.call_tool(name, args, ctx, tool), **tool_args
                )
            tool = stepped
        return await self.wrapped.call_tool(name, tool_args, ctx, tool)

    def _with_step(self, name: str, tool: Any) -> Any:
        """Right around a Python function, inside its timeout. None for a tool that has none."""
        if hasattr(tool, "source_tool"):
            source = self._with_step(name, tool.source_tool)
            return source and replace(tool, source_tool=source)
        if not hasattr(tool, "call_func"):
            return None
        schema = field(tool.call_func, "__self__")
        site = tool_site(self.steps, name, field(schema, "function"))
        takes_context = field(schema, "takes_ctx")

        async def call(tool_args: dict[str, Any], ctx: Any) -> Any:
            with context_recorded(self.steps, name, lambda: ctx.deps if takes_context else None):
                return await site.call_async(lambda **args: tool.call_func(args, ctx), **tool_args)

        return replace(tool, call_func=call)


def model_site(steps: Steps, parameters: ModelRequestParameters, shows: Lens = REPLY) -> Site:
    tools = {name: tool.parameters_json_schema for name, tool in parameters.tool_defs.items()}
    return steps.declare(
        "model",
        "model",
        contract=REPLY_SHAPE,
        tolerated=reply_checks(tools),
        sees=_request_lens(parameters),
        shows=shows,
    )


def _request_lens(parameters: ModelRequestParameters) -> Lens:
    return Lens(partial(_show_request, parameters), lambda _, native: native)


def _show_request(parameters: ModelRequestParameters, history: Any) -> Any:
    instructions = InstructionPart.join(parameters.instruction_parts or [])
    leading = [MessageView.of(None, "system", instructions)] if instructions else []
    return [*leading, *show_history(history)]


def _restore_streamed(view: Any, _native: Any) -> Any:
    """A stream carries only parts, so whatever else is in the view never arrives."""
    reply = restore_reply(view)
    if not isinstance(reply, ModelResponse):
        return ModelResponse([])
    return altered(reply, parts=list(filter(is_part, reply.parts)))


class _SteppedModel(WrapperModel):
    def __init__(self, wrapped: Model, steps: Steps) -> None:
        super().__init__(wrapped)
        self._steps = steps

    async def request(
        self, messages: Any, model_settings: Any, model_request_parameters: Any
    ) -> Any:
        site, asked = self._sent(
            ModelInput(messages, model_settings, model_request_parameters), REPLY
        )
        return await site.call_async(
            lambda sent: self.wrapped.request(sent, asked.settings, asked.parameters),
            asked.messages,
        )

    def _sent(self, asked: ModelInput, shows: Lens) -> tuple[Site, ModelInput]:
        """The model's step, and the request as it is after the steps of its parts."""
        defaults = self.wrapped.settings
        site = model_site(self._steps, asked.parameters, shows)
        changed = self._steps.cross_request(parts := parts_of(asked, defaults))
        site = site.asking(self.wrapped, parts, changed)
        if not changed:
            return site, asked
        asked = with_parts(asked, defaults, changed)
        return replace(site, sees=_request_lens(asked.parameters)), asked

    @asynccontextmanager
    async def request_stream(
        self,
        messages: Any,
        model_settings: Any,
        model_request_parameters: Any,
        run_context: Any = None,
    ) -> AsyncIterator[Any]:
        opened: list[Any] = []

        async def ask(sent: Any) -> Any:
            request = self.wrapped.request_stream(
                sent, asked.settings, asked.parameters, run_context
            )
            if output_may_go_ahead():
                opened.append(stream := await until_the_end.enter_async_context(request))
                return Gathered(each_async(stream), lambda _: stream.get())
            async with request as stream:
                async for _ in stream:
                    pass
                return stream.get()

        shows = REPLY._replace(restore=_restore_streamed)
        site, asked = self._sent(
            ModelInput(messages, model_settings, model_request_parameters), shows
        )
        async with AsyncExitStack() as until_the_end:
            reply = await site.call_async(ask, asked.messages)
            if opened:
                yield _Flowing(opened[0], await until_the_end.enter_async_context(aclosing(reply)))
                return
        prepared = self.wrapped.prepare_request(model_settings, model_request_parameters)[1]
        yield CompletedStreamedResponse(
            reply, model_request_parameters=prepared, replay_events=True
        )


@StreamedResponse.register
class _Flowing:
    """The model's own stream in all but its events, which come through the step."""

    def __init__(self, stream: Any, events: AsyncIterator[Any]) -> None:
        vars(self).update(_stream=stream, _events=events)

    def __aiter__(self) -> Any:
        return self._events

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._stream, name, value)
