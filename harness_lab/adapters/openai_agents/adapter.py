"""Copies an agent, and those that it hands off to, with steps in them, and runs the copy."""

import copy
import weakref
from dataclasses import replace
from functools import partial
from typing import Any

import agents
from agents import Agent, Handoff, RunConfig, Runner
from agents.result import RunResultBase
from agents.run_config import _coerce_run_config

from harness_lab.adapters.attached.bench import Options, Turn, keywords_of, split_keywords
from harness_lab.adapters.attached.steps import Steps
from harness_lab.adapters.attached.views import altered
from harness_lab.adapters.openai_agents.messages import HANDOFF, MODEL_INPUT, show_items
from harness_lab.adapters.openai_agents.model import SteppedProvider, model_site, stepped_model
from harness_lab.adapters.openai_agents.tools import (
    stepped_guardrail,
    stepped_input_guardrail,
    stepped_tool,
)
from harness_lab.chat.messages import messages_in
from harness_lab.checks.suites.messages import (
    STAND_IN_CHECKS,
    history_checks,
    is_text,
    is_text_or_none,
)
from harness_lab.core.errors import UsageError
from harness_lab.core.records.check import name_of

_SERVER_HISTORY = ("previous_response_id", "auto_previous_response_id", "conversation_id")


class Adapter:
    blocks: tuple[type[Exception], ...] = (
        agents.InputGuardrailTripwireTriggered,
        agents.OutputGuardrailTripwireTriggered,
        agents.ToolInputGuardrailTripwireTriggered,
        agents.ToolOutputGuardrailTripwireTriggered,
    )

    def __init__(self, agent: Any, steps: Steps, options: Options) -> None:
        if "session" in options:
            raise UsageError(
                "a session would carry one trial's damage into the next; make a new one for each "
                "run, in the function that you give as run="
            )
        self._steps = steps
        # Each original is kept beside its copy, so that its id stays its own.
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._first = agent
        # The model is then sent only the newest results, without their calls.
        self._server_keeps_history = any(map(options.get, _SERVER_HISTORY))
        self._agent = self._copy_of(agent)
        self._config = self._stepped_config(options.get("run_config"))
        self._given_config = options.get("run_config")
        model_site(steps, {})
        self.keywords = keywords_of(Runner.run, after=2)
        self.drivers = {"async": Runner.run, "sync": Runner.run_sync, "stream": _stream}

    def _copy_of(self, agent: Any) -> Any:
        if id(agent) in self._copies:
            return self._copies[id(agent)][1]
        own, steps = copy.copy(agent), self._steps
        self._copies[id(agent)] = self._copies[id(own)] = (agent, own)
        own.instructions = self._stepped_instructions(agent)
        own.input_guardrails = [stepped_input_guardrail(g, steps) for g in agent.input_guardrails]
        own.model = stepped_model(agent.model, steps)
        own.tools = [stepped_tool(tool, steps, self._copy_of) for tool in agent.tools]
        own.output_guardrails = [stepped_guardrail(g, steps) for g in agent.output_guardrails]
        own.handoffs = [self._stepped_handoff(handoff) for handoff in agent.handoffs]
        if agent.mcp_servers:
            own.get_mcp_tools = partial(self._mcp_tools, own)
        if agent.prompt is not None:
            steps.skip(f"the stored prompt of {agent.name}", "the model's provider renders it")
        if callable(agent.tool_use_behavior):
            steps.skip(f"the tool_use_behavior of {agent.name}", "it steers the run")
        return own

    async def _mcp_tools(self, agent: Any, run_context: Any) -> list[Any]:
        listed = await type(agent).get_mcp_tools(agent, run_context)
        return [stepped_tool(tool, self._steps, self._copy_of) for tool in listed]

    def _stepped_instructions(self, agent: Any) -> Any:
        given = agent.instructions
        if not given:
            return given
        if callable(given):
            name = name_of(given)
            contract = self._steps.return_type(name, given) or is_text_or_none
        else:
            name = "instructions" if agent is self._first else f"{agent.name}/instructions"
            contract = is_text
        site = self._steps.declare("prompt", name, None, given, contract=contract)

        async def instructions(context: Any, speaker: Any) -> Any:
            return await site.call_async(
                lambda: given(context, speaker) if callable(given) else given
            )

        return instructions

    def _stepped_handoff(self, handoff: Any) -> Any:
        if not isinstance(handoff, Handoff):
            return self._copy_of(handoff) if isinstance(handoff, Agent) else handoff

        async def to_the_copy(*args: Any) -> Any:
            return self._copy_of(await handoff.on_invoke_handoff(*args))

        own = altered(
            handoff,
            on_invoke_handoff=to_the_copy,
            input_filter=self._stepped_handoff_filter(handoff.input_filter),
        )
        if handoff._agent_ref is not None and (target := handoff._agent_ref()) is not None:
            own._agent_ref = weakref.ref(self._copy_of(target))
        return own

    def _stepped_handoff_filter(self, function: Any) -> Any:
        if function is None:
            return None
        site = self._steps.declare(
            "context",
            name_of(function),
            None,
            function,
            # Another agent takes over, so the instructions need not be kept.
            contract=history_checks("prompt"),
            sees=HANDOFF,
            shows=HANDOFF,
        )
        return partial(site.call_async, function)

    def _stepped_input_filter(self, function: Any) -> Any:
        if function is None:
            self._steps.note_stand_in()
        is_whole = function is None and not self._server_keeps_history
        site = self._steps.declare(
            "context",
            name_of(function) if function else "history",
            None,
            function,
            contract=STAND_IN_CHECKS if is_whole else history_checks("context"),
            stand_in=function is None,
            sees=MODEL_INPUT,
            shows=MODEL_INPUT,
        )

        async def stepped(data: Any) -> Any:
            def work(model_data: Any) -> Any:
                return function(replace(data, model_data=model_data)) if function else model_data

            return await site.call_async(work, data.model_data)

        return stepped

    def _stepped_config(self, given: Any) -> RunConfig:
        # A sweep would otherwise upload hundreds of damaged runs.
        config, steps = _coerce_run_config(given or RunConfig(tracing_disabled=True)), self._steps
        for name in ("session_input_callback", "handoff_history_mapper"):
            if getattr(config, name) is not None:
                steps.skip(name, "its result is checked where the model is about to be sent it")
        return replace(
            config,
            model=stepped_model(config.model, steps),
            model_provider=SteppedProvider(config.model_provider, steps),
            call_model_input_filter=self._stepped_input_filter(config.call_model_input_filter),
            handoff_input_filter=self._stepped_handoff_filter(config.handoff_input_filter),
            input_guardrails=[
                stepped_input_guardrail(each, steps) for each in config.input_guardrails or ()
            ],
            output_guardrails=[
                stepped_guardrail(each, steps) for each in config.output_guardrails or ()
            ],
        )

    def split(self, case: Any) -> tuple[Any, Options]:
        return split_keywords(case, "input")

    def ready(self, options: Options) -> tuple[Any, Options]:
        given = options.get("run_config")
        config = self._config if given is self._given_config else self._stepped_config(given)
        return self._agent, {**options, "run_config": config}

    def takes_turns(self) -> bool:
        return True

    def next_turn(self, text: str, last: Turn, output: Any) -> Turn:
        """The agent that answered last takes the next turn, as after a handoff."""
        options = last.options
        if not self._server_keeps_history:
            said = [*output.to_input_list(), {"role": "user", "content": text}]
            return Turn(output.last_agent, said, options)
        if not options.get("conversation_id"):
            options = {**options, "previous_response_id": output.last_response_id}
        return Turn(output.last_agent, text, options)

    def final(self, output: Any) -> Any:
        if not isinstance(output, RunResultBase):
            return output
        if waiting := getattr(output, "interruptions", None):
            return {"waiting": [(call.name, call.arguments) for call in waiting]}
        return output.final_output

    def steady(self, answer: Any) -> Any:
        return show_items(answer) if isinstance(answer, list) and messages_in(answer) else answer


async def _stream(agent: Any, given: Any, **options: Any) -> Any:
    result = Runner.run_streamed(agent, given, **options)
    async for _ in result.stream_events():
        pass
    return result
