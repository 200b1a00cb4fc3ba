"""An OpenAI Agents agent on the bench. The model is scripted, so this runs offline.

python examples/openai_agents_agent.py
harness-lab steps examples/openai_agents_agent.py
harness-lab sweep examples/openai_agents_agent.py
"""

import uuid

from agents import (
    Agent,
    GuardrailFunctionOutput,
    Model,
    ModelResponse,
    RunConfig,
    Usage,
    function_tool,
    output_guardrail,
)
from agents.testing import assistant_message, function_call

import harness_lab as hl


@function_tool
def price(item: str) -> float:
    """The price of an item."""
    return {"ink": 4.5, "jam": 3.25}[item]


@output_guardrail
def names_a_price(context, agent, reply: str) -> GuardrailFunctionOutput:
    return GuardrailFunctionOutput(None, not any(character.isdigit() for character in reply))


class Scripted(Model):
    """Put your own model in its place."""

    async def get_response(self, system_instructions, input, *args, **kwargs):
        last = input[-1]
        if last.get("type") == "function_call_output":
            item = assistant_message(f"It costs {last['output']}.")
        else:
            item = function_call("price", {"item": last["content"]}, call_id=uuid.uuid4().hex)
        return ModelResponse([item], Usage(), None)

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError


agent = Agent(
    "shop",
    instructions="Quote prices from the shop.",
    model=Scripted(),
    tools=[price],
    output_guardrails=[names_a_price],
)

bench = hl.attach(agent, cases=["ink", "jam"], run_config=RunConfig(tracing_disabled=True))

if __name__ == "__main__":
    for mode, counts in bench.sweep(modes="bare,contract").summary.items():
        print(f"{mode}: localized {counts['localized']} of {counts['scored']}")
