"""Copies a pydantic-ai agent with steps in it, and runs the copy."""

import copy
import inspect
from dataclasses import replace
from functools import partial
from typing import Any, get_origin

from pydantic_ai import AgentRunResult, DeferredToolRequests, ModelRetry, RunContext
from pydantic_ai._system_prompt import SystemPromptRunner
from pydantic_ai.capabilities import CombinedCapability
from pydantic_ai.messages import ModelRequest, ModelResponse, ToolCallPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.toolsets import FunctionToolset

from harness_lab.adapters.attached.bench import Options, Turn, keywords_of, split_keywords
from harness_lab.adapters.attached.contracts import check_of_type
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.attached.views import ShownCall, altered, replaced_within
from harness_lab.adapters.pydantic_ai.calls import SteppedCalls, model_site, tool_site
from harness_lab.adapters.pydantic_ai.hooks import stand_in, stepped_capability
from harness_lab.adapters.pydantic_ai.messages import show_history
from harness_lab.checks.suites.messages import is_text, is_text_or_none
from harness_lab.core.records.check import name_of


class Adapter:
    blocks: tuple[type[Exception], ...] = ()

    def __init__(self, agent: Any, steps: Steps, _options: Options) -> None:
        self._steps = steps
        self._agent = own = copy.copy(agent)
        self.keywords = keywords_of(agent.run, after=1)
        self.drivers = {"async": type(agent).run, "sync": type(agent).run_sync, "stream": _stream}
        self._add_prompts(own)
        root = agent.root_capability.visit_and_replace(partial(stepped_capability, steps))
        trims = any(step.layer == "context" for step in steps.found.values())
        added = [*([] if trims else [stand_in(steps)]), SteppedCalls(steps)]
        own._root_capability = CombinedCapability([*root.capabilities, *added])
        model_site(steps, ModelRequestParameters())
        self._find_tools(agent)
        own._output_validators = [self._validator(v, agent) for v in agent._output_validators]

    def _add_prompts(self, agent: Any) -> None:
        constants = [self._constant("system_prompt", text) for text in agent._system_prompts]
        runners = {id(r): self._prompt_runner(r) for r in agent._system_prompt_functions}
        agent._system_prompts = ()
        agent._system_prompt_functions = [
            *map(SystemPromptRunner[Any, Any], constants),
            *runners.values(),
        ]
        agent._system_prompt_dynamic_functions = {
            name: runners[id(runner)]
            for name, runner in agent._system_prompt_dynamic_functions.items()
        }
        agent._instructions = [self._instruction(sourced) for sourced in agent._instructions]
        if agent._cap_instructions:
            self._steps.skip("the instructions of capabilities", "they are not the agent's own")

    def _constant(self, name: str, text: str) -> Any:
        site = self._steps.declare("prompt", name, contract=is_text if text else is_text_or_none)

        async def constant() -> Any:
            return await site.call_async(lambda: text)

        return constant

    def _prompt_runner(self, runner: Any) -> Any:
        return altered(runner, run=self._prompt_function(runner.function))

    def _prompt_function(self, function: Any) -> Any:
        name, runner = name_of(function), SystemPromptRunner[Any, Any](function)
        contract = self._steps.return_type(name, function) or is_text_or_none
        site = self._steps.declare("prompt", name, None, function, contract=contract)

        async def prompt(ctx: RunContext[Any]) -> Any:
            return await site.call_async(lambda: runner.run(ctx))

        return prompt

    def _instruction(self, sourced: Any) -> Any:
        instruction = sourced.instruction
        if isinstance(instruction, str):
            return replace(sourced, instruction=self._constant("instructions", instruction))
        if callable(instruction):
            return replace(sourced, instruction=self._prompt_function(instruction))
        self._steps.skip(f"instruction part {sourced.name or ''}".strip(), "it is not plain text")
        return sourced

    def _find_tools(self, agent: Any) -> None:
        """Others, such as an MCP server's, become steps when they are first called."""
        for toolset in agent.toolsets:
            for name, tool in toolset.tools.items() if isinstance(toolset, FunctionToolset) else ():
                tool_site(self._steps, name, tool.function)
                if tool.args_validator is not None:
                    self._steps.skip(f"the args_validator of {name}", "it has no output")
        for tool in agent._cap_native_tools:
            # Every agent has the tool search, unasked.
            if name_of(tool) != "ToolSearchTool":
                self._steps.skip(f"native tool {name_of(tool)}", "the model's provider runs it")
        declared = agent.output_type
        for output in declared if isinstance(declared, list | tuple) else [declared]:
            function = getattr(output, "output", None) or getattr(output, "output_function", output)
            if inspect.isroutine(function):
                self._steps.skip(f"output function {name_of(function)}", "it ends the run")

    def _validator(self, validator: Any, agent: Any) -> Any:
        function, name = validator.function, name_of(validator.function)
        declared = agent.output_type
        is_type = isinstance(declared, type) and get_origin(declared) is None
        site = self._steps.declare(
            "guardrail",
            name,
            None,
            function,
            contract=self._steps.return_type(name, function)
            or (check_of_type(declared) if is_type else None),
            refuses=(ModelRetry,),
            if_passed=lambda output: output,
        )

        async def validate(result: Any, run_context: Any) -> Any:
            work = partial(validator.validate, run_context=run_context)
            # Half an output need not fit the type of a whole one.
            return await (
                work(result) if run_context.partial_output else site.call_async(work, result)
            )

        return altered(validator, validate=validate)

    def split(self, case: Any) -> tuple[Any, Options]:
        return split_keywords(case, "user_prompt")

    def ready(self, options: Options) -> tuple[Any, Options]:
        return self._agent, options

    def takes_turns(self) -> bool:
        return True

    def next_turn(self, text: str, last: Turn, output: Any) -> Turn:
        return Turn(last.agent, text, {**last.options, "message_history": output.all_messages()})

    def final(self, output: Any) -> Any:
        return output.output if isinstance(output, AgentRunResult) else output

    def steady(self, answer: Any) -> Any:
        return replaced_within(answer, _steady_part)


def _steady_part(part: Any) -> Any:
    if isinstance(part, DeferredToolRequests):
        return {"waiting": [_steady_part(call) for call in (*part.calls, *part.approvals)]}
    if isinstance(part, ToolCallPart):
        return ShownCall(part.tool_call_id, part.tool_name, part.args).shown()
    return show_history([part]) if isinstance(part, ModelRequest | ModelResponse) else part


async def _stream(agent: Any, given: Any, **options: Any) -> Any:
    async with agent.run_stream(given, **options) as stream:
        await stream.get_output()
        return stream.result
