from dataclasses import dataclass, replace

import pytest
from attach.shops import fresh_id, pydantic_model, pydantic_quote, pydantic_shop
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    FunctionToolset,
    ModelRequest,
    ModelResponse,
    ModelRetry,
    RunContext,
    TextPart,
    ToolCallPart,
    ToolDefinition,
)
from pydantic_ai.capabilities import AbstractCapability, Hooks, ProcessHistory
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.models.test import TestModel

import harness_lab as hl


def run(agent, case="ink", mode="contract", **keywords):
    return hl.run(hl.attach(agent, cases=[case], **keywords).entry, case, mode=mode)


def price(item: str) -> float:
    return 4.5


def quoting(**keywords):
    return Agent(pydantic_model(pydantic_quote), **{"tools": [price], **keywords})


def test_a_dropped_result_is_blamed_on_the_trimmer_though_the_framework_patches_it_over():
    def drop_results(messages):
        return [*messages[:2], ModelRequest.user_text_prompt("Go on")] if messages[2:] else messages

    agent = quoting(capabilities=[ProcessHistory(drop_results)])
    assert not run(agent, mode="bare").diagnosis.detected
    assert run(agent).diagnosis.step == "drop_results"


@pytest.mark.parametrize("style", ["sync", "async", "stream"])
def test_deps_prompts_and_structured_output(style):
    @dataclass
    class Account:
        name: str
        asked: int = 0

    class Advice(BaseModel):
        risk: int

    agent = Agent(TestModel(), deps_type=Account, output_type=Advice, instructions="Advise.")

    @agent.instructions
    async def customer(ctx: RunContext[Account]) -> str:
        return f"This is {ctx.deps.name}."

    @agent.system_prompt(dynamic=True)
    def nothing_to_add():
        return None

    @agent.tool
    async def balance(ctx: RunContext[Account], pending: bool) -> int:
        ctx.deps.asked += 1
        return ctx.deps.asked

    account = Account("A")
    for keywords, case in (
        ({"deps": account}, "?"),
        ({}, {"user_prompt": "?", "deps": Account("A")}),
    ):
        result = run(agent, case, run=style, **keywords)
        assert (result.output.output, result.findings) == (Advice(risk=0), ())
    assert account.asked == 0
    plain = agent.run_sync("?", deps=Account("A")).all_messages()[0]
    assert result.output.all_messages()[0].instructions == plain.instructions
    assert {call.step for call in result.trace.of_layer("prompt") if not call.stand_in} == {
        "instructions",
        "customer",
        "nothing_to_add",
    }


@pytest.mark.parametrize("signal", [ModelRetry, ToolFailed])
def test_a_tools_retry_or_failure_is_no_crash(signal):
    def price(ctx: RunContext, item: str) -> float:
        if ctx.run_step == 1:
            raise signal("Try again.")
        return 4.5

    def script(messages, info):
        return pydantic_quote(messages[3:])

    result = run(Agent(pydantic_model(script), tools=[price]))
    assert (result.output.output, result.findings) == ("It costs 4.5", ())


def test_running_out_of_retries_is_noticed():
    def price(item: str) -> float:
        raise ModelRetry("Try again.")

    agent = Agent(TestModel(), tools=[price])
    assert run(agent, mode="bare").diagnosis.channel == "traceback"


def test_a_validators_retry_is_a_verdict_and_it_can_be_forced_to_pass():
    def script(messages, info):
        return ModelResponse([TextPart("ok" if len(messages) > 1 else "rude")])

    agent = Agent(pydantic_model(script))

    @agent.output_validator
    def polite(reply: str) -> str:
        if reply == "rude":
            raise ModelRetry("Be polite.")
        return reply

    bench = hl.attach(agent, cases=["hi"], checks={"polite": {"canaries": [("rude",)]}})
    forced = bench.inject("polite", "always_pass")
    assert (forced.clean.output.output, forced.clean.diagnosis.channel) == ("ok", "verdict")
    assert (forced.run.output.output, forced.trial.outcome) == ("rude", "silent_wrong")
    assert bench.inject("polite", "always_pass", mode="hardened").trial.channel == "canary"


def test_an_approval_is_no_crash_and_a_run_function_can_give_it():
    agent = Agent(pydantic_model(pydantic_quote), output_type=[str, DeferredToolRequests])
    agent.tool_plain(requires_approval=True)(price)

    async def approving(agent, given, **options):
        paused = await agent.run(given, **options)
        approvals = {call.tool_call_id: True for call in paused.output.approvals}
        return await agent.run(
            message_history=paused.all_messages(),
            deferred_tool_results=DeferredToolResults(approvals=approvals),
        )

    (case,) = hl.attach(agent, cases=["ink"]).sweep(faults="raise").cases
    assert (case.false_alarms, case.answer_varies) == ((), False)
    result = run(agent, run=approving)
    assert (result.output.output, result.findings) == ("It costs 4.5", ())


def test_tools_of_toolsets_are_steps_whenever_they_appear():
    def script(messages, info):
        if len(messages) > 1:
            return pydantic_quote(messages)
        return ModelResponse([ToolCallPart("shop_price", {"item": "ink"}, fresh_id())])

    toolsets = [
        lambda ctx: FunctionToolset([price]).prefixed("shop"),
        ExternalToolset([ToolDefinition(name="other")]),
    ]
    agent = Agent(
        pydantic_model(script), toolsets=toolsets, output_type=[str, DeferredToolRequests]
    )
    assert hl.attach(agent, cases=["ink"]).inject("tool", "retype").trial.outcome == "localized"


def test_hooks_and_capabilities_of_your_own():
    has_history_hook = hasattr(AbstractCapability, "process_history")
    window = f"Window.{'process_history' if has_history_hook else 'before_model_request'}"
    hooks = Hooks()

    @hooks.on.before_model_request
    def block_jam(ctx, request_context):
        return request_context

    @hooks.on.after_tool_execute
    def audit(ctx, *, call, tool_def, args, result):
        return result

    @dataclass
    class Window(AbstractCapability):
        size: int

        async def for_run(self, ctx):
            return Window(self.size)

        if has_history_hook:

            async def process_history(self, ctx, messages):
                return messages[-self.size :]

        else:

            async def before_model_request(self, ctx, request_context):
                return replace(request_context, messages=request_context.messages[-self.size :])

    bench = hl.attach(quoting(capabilities=[hooks, Window(9)]), cases=["ink"])
    assert "audit" in bench.notes[-1]
    assert bench.inject("block_jam", "orphan_result_head").trial.blamed == "context"
    assert bench.inject(window, "raise").trial.blamed == "context"
    assert run(quoting(capabilities=[Window(1)])).diagnosis.layer == "context"


def test_an_agent_that_a_tool_runs_is_listed():
    helper = quoting()

    async def ask(item: str) -> str:
        return (await helper.run(item)).output

    assert "the agent that ask calls" in hl.attach(quoting(tools=[ask]), cases=["ink"]).notes[-1]


def test_override_on_the_original_reaches_the_copy():
    shop = pydantic_shop()
    bench = shop.bench()
    with shop.agent.override(model=TestModel(call_tools=[], custom_output_text="other")):
        result = hl.run(bench.entry, "ink")
    assert (result.output.output, len(result.trace.of_step("model"))) == ("other", 1)
