import sys

import pytest
from agents import (
    Agent,
    FunctionTool,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    ModelProvider,
    RunConfig,
    RunContextWrapper,
    Runner,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    WebSearchTool,
    function_tool,
    handoff,
    input_guardrail,
    tool_input_guardrail,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.mcp import MCPServerStdio
from agents.testing import assistant_message
from attach.shops import Responses, agents_quote, agents_shop, asking, results_of
from pydantic import BaseModel

import harness_lab as hl


def run(agent, case="ink", mode="contract", **keywords):
    return hl.run(hl.attach(agent, cases=[case], **keywords).entry, case, mode=mode)


def price(item: str, currency: str = "EUR") -> float:
    return 4.5


def quoting(**keywords):
    defaults = {"model": Responses(agents_quote), "tools": [function_tool(price)]}
    return Agent("shop", **{**defaults, **keywords})


def test_the_sdk_swallows_an_injected_crash_as_it_does_a_real_one():
    swallowed = agents_shop().bench().inject("price", "raise", mode="bare")
    assert (swallowed.run.error, swallowed.trial.outcome) == (None, "silent_wrong")
    loud = quoting(tools=[function_tool(price, failure_error_function=None)])
    assert (
        hl.attach(loud, cases=["ink"]).inject("price", "raise", mode="bare").trial.blamed == "tool"
    )


@pytest.mark.parametrize("style", ["sync", "async", "stream"])
def test_a_tripwire_is_a_verdict(style):
    @input_guardrail
    async def no_jam(context, agent, given):
        return GuardrailFunctionOutput(None, "jam" in str(given))

    bench = hl.attach(quoting(input_guardrails=[no_jam]), cases=["jam"], run=style)
    result = hl.run(bench.entry, "jam")
    assert isinstance(result.output, InputGuardrailTripwireTriggered)
    assert [finding.channel for finding in result.findings] == ["verdict"]
    assert bench.inject("no_jam", "always_pass").trial.outcome == "silent_wrong"


def test_a_tool_guardrail_is_a_checker_with_canaries():
    @tool_input_guardrail
    def no_jam(data):
        if "jam" in data.context.tool_arguments:
            return ToolGuardrailFunctionOutput.reject_content("No.")
        return ToolGuardrailFunctionOutput.allow()

    agent = quoting(tools=[function_tool(price, tool_input_guardrails=[no_jam])])
    checks = {"no_jam": {"canaries": [('{"item": "jam"}',)]}}
    bench = hl.attach(agent, cases=["ink"], checks=checks)
    assert bench.inject("no_jam", "no_output", mode="hardened").trial.blamed == "guardrail"


@pytest.mark.parametrize("style", ["async", "stream"])
def test_handoffs_lead_to_copies_and_their_filters_are_context(style):
    def script(items):
        return asking("transfer_to_shop")

    shop = quoting(instructions="Quote.")
    triage = Agent("triage", model=Responses(script))
    triage.handoffs = [handoff(shop, input_filter=remove_all_tools)]
    shop.handoffs = [triage]
    bench = hl.attach(triage, cases=["ink"], run=style)

    result = hl.run(bench.entry, "ink")
    assert (result.output.final_output, result.findings) == ("It costs 4.5", ())
    assert {"shop/instructions", "price"} < {call.step for call in result.trace}
    cut = bench.inject("remove_all_tools", "cut_text", path="$[0].content", mode="bare").run
    assert cut.trace.of_step("model")[1].args[0][1]["content"] in ("i", "in")
    assert bench.inject("remove_all_tools", "no_output").trial.blamed == "context"


def test_an_agent_as_a_tool_has_steps_of_its_own():
    def script(items):
        results = results_of(items)
        return [assistant_message(results[-1])] if results else asking("ask", input="ink")

    outer = Agent("outer", model=Responses(script), tools=[quoting().as_tool("ask", "Asks.")])
    result = run(outer)
    assert (result.output.final_output, result.findings) == ("It costs 4.5", ())
    assert result.trace.of_step("price")[0].parent.step == "ask"


def test_context_dynamic_instructions_and_tools_made_by_hand():
    @function_tool(name_override="price")
    async def counted(context: RunContextWrapper[list], item: str) -> int:
        context.context.append(item)
        return len(context.context)

    async def invoke(context, arguments):
        return f"1 {context.tool_name}"

    def persona(context, agent) -> str:
        return f"You are {agent.name}."

    by_hand = FunctionTool("price", "", {"type": "object"}, invoke, strict_json_schema=False)
    for tool, answer in ((counted, "It costs 1"), (by_hand, "It costs 1 price")):
        bench = hl.attach(quoting(tools=[tool], instructions=persona), cases=["ink"], context=[])
        trial = bench.inject("price", "change_number")
        assert (trial.clean.output.final_output, trial.trial.outcome) == (answer, "silent_wrong")
    assert bench.inject("persona", "no_output").trial.blamed == "prompt"


def test_structured_output_is_the_models_contract():
    class Quote(BaseModel):
        total: float

    model = Responses(lambda items: [assistant_message('{"total": 4.5}')])
    bench = hl.attach(Agent("shop", model=model, output_type=Quote), cases=["ink"])
    trial = bench.inject("model", "null_field", path="$.content.total")
    assert trial.clean.output.final_output == Quote(total=4.5)
    assert (trial.trial.blamed, trial.trial.channel) == ("model", "contract")


def test_an_approval_is_no_crash_and_a_run_function_can_give_it():
    async def approving(agent, given, **options):
        options["session"] = SQLiteSession("one")
        state = (paused := await Runner.run(agent, given, **options)).to_state()
        state.approve(paused.interruptions[0])
        return await Runner.run(agent, state, **options)

    agent = quoting(tools=[function_tool(price, needs_approval=True)])
    (case,) = hl.attach(agent, cases=["ink"]).sweep(faults="raise").cases
    assert (case.false_alarms, case.answer_varies) == ((), False)
    result = run(agent, run=approving)
    assert (result.output.final_output, result.findings) == ("It costs 4.5", ())
    with pytest.raises(hl.UsageError, match="session"):
        hl.attach(agent, cases=["ink"], session=SQLiteSession("shared"))


def test_a_model_given_by_name_is_a_step_and_a_hosted_tool_is_listed():
    class Provider(ModelProvider):
        def get_model(self, model_name):
            return Responses(agents_quote)

    agent = quoting(model="small", tools=[function_tool(price), WebSearchTool()])
    bench = hl.attach(agent, cases=["ink"], run_config=RunConfig(model_provider=Provider()))
    assert bench.inject("model", "raise").trial.blamed == "model"
    assert "web_search" in bench.notes[-1]


SERVER = """
from mcp.server import MCPServer

server = MCPServer("shop")

@server.tool()
def price(item: str) -> float:
    return 4.5

server.run()
"""


def test_the_tools_of_an_mcp_server_are_steps():
    server = MCPServerStdio(
        {"command": sys.executable, "args": ["-c", SERVER]}, client_session_timeout_seconds=120
    )

    async def connected(agent, given, **options):
        async with server:
            return await Runner.run(agent, given, **options)

    result = run(quoting(tools=[], mcp_servers=[server]), run=connected)
    assert result.findings == ()
    assert "4.5" in result.output.final_output
    assert result.trace.of_layer("tool")[0].args == ('{"item": "ink"}',)


def test_the_output_schema_is_a_setting_of_the_request():
    asked_for = []

    class Quoting(Responses):
        async def get_response(self, *args, output_schema, **kwargs):
            asked_for.append(output_schema and output_schema.json_schema())
            return await super().get_response(*args, **kwargs)

    model = Quoting(lambda _: [assistant_message('{"response": 4.5}')])
    bench = hl.attach(Agent("shop", model=model, output_type=float), cases=["ink"])
    lost = bench.inject("request:settings", "drop_key", path="$.response_format")
    (settings,) = (call.output for call in lost.clean.trace if call.step == "request:settings")

    assert settings["response_format"] == asked_for[0]
    assert "response" in asked_for[0]["properties"] and asked_for[-1] is None
