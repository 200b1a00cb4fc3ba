"""Makes steps of tools and guardrails."""

import copy
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial, wraps
from operator import attrgetter
from typing import Any

from agents import (
    FunctionTool,
    GuardrailFunctionOutput,
    ToolGuardrailFunctionOutput,
)
from agents.tool import _FailureHandlingFunctionToolInvoker

from harness_lab.adapters.attached.contracts import check_of_type
from harness_lab.adapters.attached.records import context_recorded, record_approval
from harness_lab.adapters.attached.site import Site, settled
from harness_lab.adapters.attached.steps import Steps, enclosed, enclosing
from harness_lab.adapters.attached.views import PLAIN, Lens, altered
from harness_lab.adapters.openai_agents.messages import restore_items, show_items
from harness_lab.chat.messages import calls_in
from harness_lab.core.records.check import name_of


def stepped_tool(tool: Any, steps: Steps, stepped_agent: Callable[[Any], Any]) -> Any:
    if not isinstance(tool, FunctionTool):
        steps.skip(f"tool {getattr(tool, 'name', name_of(tool))}", "it is not a function tool")
        return tool
    own: Any = copy.copy(tool)
    for side in ("tool_input_guardrails", "tool_output_guardrails"):
        if guardrails := getattr(tool, side):
            setattr(own, side, [_stepped_tool_guardrail(each, steps) for each in guardrails])
    if callable(tool.needs_approval):
        own.needs_approval = partial(_needs_approval, tool, steps)
    invoker = own.on_invoke_tool
    if not isinstance(invoker, _FailureHandlingFunctionToolInvoker):
        own.on_invoke_tool = _around_invocation(invoker, tool.name, steps)
        return own
    # The step goes inside this handler, which turns a tool's exception into text for the model.
    invoke = invoker._invoke_tool_impl
    if "the_func" in enclosed(invoke):
        invoker._invoke_tool_impl = _around_function(invoke, tool.name, steps)
        return own
    if tool._agent_instance is not None:
        own._agent_instance = stepped_agent(tool._agent_instance)
        invoke = _running(invoke, own._agent_instance)
    invoker._invoke_tool_impl = _around_invocation(invoke, tool.name, steps)
    return own


async def _needs_approval(
    tool: Any, steps: Steps, context: Any, arguments: Any, call_id: str
) -> Any:
    if needed := await settled(tool.needs_approval(context, arguments, call_id)):
        record_approval(steps, tool.name, {"arguments": arguments})
    return needed


def record_fixed_approvals(steps: Steps, tools: Any, reply: Any) -> None:
    """The SDK calls no hook for a tool that always needs approval, so the reply has to tell."""
    names = [tool.name for tool in tools if getattr(tool, "needs_approval", None) is True]
    for call in calls_in(reply()) if names else ():
        if call.name in names:
            record_approval(steps, call.name, {"arguments": call.parsed()})


def _running(invoke: Any, agent: Any) -> Any:
    """The invocation of an agent as a tool, with another agent. A decorator holds it as `func`."""
    if (decorated := enclosed(invoke).get("func")) is not None:
        return enclosing(invoke, func=_running(decorated, agent))
    return enclosing(invoke, self=agent)


def _around_function(invoke: Any, name: str, steps: Steps) -> Any:
    inside = enclosed(invoke)
    function = inside["the_func"]
    site = steps.declare("tool", name, None, function, contract=steps.return_type(name, function))
    hidden = 1 if inside["schema"].takes_context else 0

    def recorded(args: tuple[Any, ...]) -> AbstractContextManager[None]:
        return context_recorded(steps, name, lambda: args[0].context if hidden else None)

    def stepped(*args: Any, **kwargs: Any) -> Any:
        with recorded(args):
            return site.call(partial(function, *args[:hidden]), *args[hidden:], **kwargs)

    async def stepped_async(*args: Any, **kwargs: Any) -> Any:
        with recorded(args):
            work = partial(function, *args[:hidden])
            return await site.call_async(work, *args[hidden:], **kwargs)

    is_async = inspect.iscoroutinefunction(function)
    around = enclosing(invoke, the_func=stepped_async if is_async else stepped)
    # Not the tool's own schema: a strict one requires even the arguments that have defaults.
    around.arguments_schema = inside["schema"].params_pydantic_model.model_json_schema()
    return around


def _around_invocation(invoke: Any, name: str, steps: Steps) -> Any:
    site = steps.declare("tool", name, None, invoke)

    # The SDK reads the first annotation to choose which context it passes.
    @wraps(invoke)
    async def stepped(context: Any, arguments: str) -> Any:
        return await site.call_async(partial(invoke, context), arguments)

    return stepped


def arguments_schema(tool: FunctionTool) -> Any:
    invoke = getattr(tool.on_invoke_tool, "_invoke_tool_impl", None)
    declared = None if tool.strict_json_schema else tool.params_json_schema
    return getattr(invoke, "arguments_schema", declared)


def _checker(guardrail: Any, steps: Steps, verdict: type, **how: Any) -> Site:
    name, judge = guardrail.get_name(), guardrail.guardrail_function
    return steps.declare("guardrail", name, None, judge, contract=check_of_type(verdict), **how)


def stepped_guardrail(guardrail: Any, steps: Steps, sees: Lens = PLAIN) -> Any:
    judge, name = guardrail.guardrail_function, guardrail.get_name()
    rejects = attrgetter("tripwire_triggered")
    site = _checker(guardrail, steps, GuardrailFunctionOutput, rejects=rejects, sees=sees)

    async def stepped(context: Any, agent: Any, subject: Any) -> Any:
        return await site.call_async(partial(judge, context, agent), subject)

    return replace(guardrail, guardrail_function=stepped, name=name)


def stepped_input_guardrail(guardrail: Any, steps: Steps) -> Any:
    sees = Lens(lambda given: given if isinstance(given, str) else show_items(given), restore_items)
    return stepped_guardrail(guardrail, steps, sees)


def _stepped_tool_guardrail(guardrail: Any, steps: Steps) -> Any:
    judge, name = guardrail.guardrail_function, guardrail.get_name()
    site = _checker(
        guardrail,
        steps,
        ToolGuardrailFunctionOutput,
        rejects=lambda verdict: verdict.behavior["type"] in ("reject_content", "raise_exception"),
        sees=Lens(_subject_of, _with_subject),
    )
    return replace(guardrail, guardrail_function=partial(site.call_async, judge), name=name)


def _subject_of(data: Any) -> Any:
    return data.output if hasattr(data, "output") else data.context.tool_arguments


def _with_subject(subject: Any, data: Any) -> Any:
    if hasattr(data, "output"):
        return replace(data, output=subject)
    return replace(data, context=altered(data.context, tool_arguments=subject))
