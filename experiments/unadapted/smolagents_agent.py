"""A smolagents agent over Chat Completions. It sends calls and results back as plain text."""

import sys

import shop
from smolagents import ActionStep, OpenAIModel, ToolCallingAgent, tool


@tool
def price(item: str) -> str:
    """Looks up what an item costs.

    Args:
        item: The item's name.
    """
    return shop.price_of(item)


@tool
def stock(item: str) -> str:
    """Counts what is left of an item.

    Args:
        item: The item's name.
    """
    return shop.stock_of(item)


def trim(_step, agent):
    task, *earlier = agent.memory.steps
    agent.memory.steps = [task, *earlier[max(0, len(earlier) - (shop.MOST_MESSAGES - 2) // 2) :]]
    for step in agent.memory.steps:
        if isinstance(step, ActionStep) and step.observations:
            step.observations = step.observations[: shop.LONGEST_OLD_RESULT]


model = OpenAIModel("m", api_base=f"{sys.argv[1]}/v1", api_key="fake")
for question in shop.QUESTIONS:
    agent = ToolCallingAgent(
        [price, stock],
        model,
        instructions=shop.INSTRUCTIONS,
        step_callbacks=[trim],
        max_steps=4,
        verbosity_level=-1,
    )
    print(agent.run(question))
