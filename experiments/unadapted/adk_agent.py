"""A Google ADK agent over Gemini, async and streamed."""

import asyncio
import json
import sys

import shop
from google.adk.agents import Agent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.genai import types


def price(item: str) -> dict:
    """Looks up what an item costs."""
    return json.loads(shop.price_of(item))


def stock(item: str) -> dict:
    """Counts what is left of an item."""
    return json.loads(shop.stock_of(item))


def trim(callback_context, llm_request):
    task, *later = llm_request.contents
    llm_request.contents = [task, *later[-shop.MOST_MESSAGES :]]
    for content in llm_request.contents[:-1]:
        for result in filter(None, (part.function_response for part in content.parts)):
            if len(text := json.dumps(result.response)) > shop.LONGEST_OLD_RESULT:
                result.response = {"result": text[: shop.LONGEST_OLD_RESULT]}


async def main():
    agent = Agent(
        name="shop",
        model=Gemini(model="gemini-2.5-flash", base_url=sys.argv[1]),
        instruction=shop.INSTRUCTIONS,
        tools=[price, stock],
        before_model_callback=trim,
    )
    runner = InMemoryRunner(agent, app_name="shop")
    config = RunConfig(streaming_mode=StreamingMode.SSE)
    for question in shop.QUESTIONS:
        session = await runner.session_service.create_session(app_name="shop", user_id="u")
        asked = types.UserContent(question)
        async for event in runner.run_async(
            user_id="u", session_id=session.id, new_message=asked, run_config=config
        ):
            if event.is_final_response():
                print(event.content.parts[-1].text)


asyncio.run(main())
