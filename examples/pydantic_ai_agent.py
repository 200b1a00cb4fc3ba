"""A pydantic-ai agent on the bench. The model is scripted, so this runs offline.

python examples/pydantic_ai_agent.py
harness-lab steps examples/pydantic_ai_agent.py
harness-lab sweep examples/pydantic_ai_agent.py
"""

from pydantic_ai import Agent, ModelResponse, ModelRetry, RunContext, TextPart, ToolCallPart
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import UsageLimits

import harness_lab as hl


def scripted(messages, info):
    """Put your own model in its place."""
    last = messages[-1].parts[-1]
    if last.part_kind == "tool-return":
        return ModelResponse([TextPart(f"It costs {last.content}.")])
    return ModelResponse([ToolCallPart("price", {"item": last.content})])


def keep_recent(messages):
    return messages[-21:]


agent = Agent(
    FunctionModel(scripted),
    deps_type=dict,
    instructions="Quote prices from the shop.",
    capabilities=[ProcessHistory(keep_recent)],
)


@agent.tool
def price(ctx: RunContext[dict], item: str) -> float:
    """The price of an item."""
    return ctx.deps[item]


@agent.output_validator
def names_a_price(reply: str) -> str:
    if not any(character.isdigit() for character in reply):
        raise ModelRetry("Give the price.")
    return reply


bench = hl.attach(
    agent,
    cases=["ink", "jam"],
    deps={"ink": 4.5, "jam": 3.25},
    usage_limits=UsageLimits(request_limit=5),  # Some faults make an agent loop.
)

if __name__ == "__main__":
    for mode, counts in bench.sweep(modes="bare,contract").summary.items():
        print(f"{mode}: localized {counts['localized']} of {counts['scored']}")
