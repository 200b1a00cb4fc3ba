"""A plain loop on Google's own client, not streamed."""

import sys

import shop
from google import genai
from google.genai import types


def price(item: str) -> str:
    """Looks up what an item costs."""
    return shop.price_of(item)


def stock(item: str) -> str:
    """Counts what is left of an item."""
    return shop.stock_of(item)


def trim(contents):
    task, *later = (content.model_copy(deep=True) for content in contents)
    for content in later[:-1]:
        for result in filter(None, (part.function_response for part in content.parts)):
            result.response = {"result": result.response["result"][: shop.LONGEST_OLD_RESULT]}
    return [task, *later[-shop.MOST_MESSAGES :]]


client = genai.Client(api_key="fake", http_options=types.HttpOptions(base_url=sys.argv[1]))
config = types.GenerateContentConfig(
    system_instruction=shop.INSTRUCTIONS,
    tools=[price, stock],
    automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
)
for question in shop.QUESTIONS:
    contents = [types.UserContent(question)]
    while True:
        reply = client.models.generate_content(model="m", contents=trim(contents), config=config)
        if not reply.function_calls:
            print(reply.text)
            break
        results = [
            types.Part.from_function_response(
                name=call.name, response={"result": globals()[call.name](**call.args)}
            )
            for call in reply.function_calls
        ]
        contents += [reply.candidates[0].content, types.UserContent(results)]
