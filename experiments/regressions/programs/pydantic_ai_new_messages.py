"""A service that stores each question, runs the agent on the history, and stores what is new."""

from pydantic_ai import Agent
from pydantic_ai.messages import ModelRequest, UserPromptPart
from pydantic_ai.models.openai import OpenAIChatModel

agent = Agent(OpenAIChatModel("gpt-4o"), instructions="You take notes on repairs.")

for unit in ("F12", "G7", "H31", "J4"):
    history = []
    for question in (f"Flat {unit} has a leak.", f"The tenant of {unit} is home on Friday."):
        history.append(ModelRequest(parts=[UserPromptPart(question)]))
        result = agent.run_sync(message_history=history)
        history = [*history, *result.new_messages()]
        print(result.output)
