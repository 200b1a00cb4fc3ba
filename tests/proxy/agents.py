"""One small agent for each real client. Neither knows of harness-lab."""

import json
from functools import cache

import anthropic
import openai
from proxy.upstreams import STOCK

ANSWER = "There are 8 in all, café."
SYSTEM = "Count the stock."
TASK = {"role": "user", "content": "Ink and jam?"}
SCHEMA = {
    "type": "object",
    "properties": {"item": {"type": "string"}},
    "required": ["item", "shelf"],
}
TURNS = 3


@cache
def _client(kind):
    """Built once, because that takes far longer than a request does."""
    return kind(api_key="fake", base_url="http://127.0.0.1:9")


def openai_client(url, **options):
    return _client(openai.OpenAI).with_options(base_url=f"{url}/v1", **options)


def anthropic_client(url, **options):
    return _client(anthropic.Anthropic).with_options(base_url=url, **options)


def openai_turn(client, messages, stream):
    tools = [{"type": "function", "function": {"name": "stock", "parameters": SCHEMA}}]
    request = {"model": "m", "messages": messages, "tools": tools}
    if not stream:
        return client.chat.completions.create(**request).choices[0]
    with client.chat.completions.stream(**request) as events:
        return events.until_done().current_completion_snapshot.choices[0]


def openai_agent(url, stream, trim=list, **options):
    client, messages = openai_client(url, **options), [{"role": "system", "content": SYSTEM}, TASK]
    for _ in range(TURNS):
        reply = openai_turn(client, trim(messages), stream).message
        if not reply.tool_calls:
            return reply.content
        calls = [
            {
                "id": c.id,
                "type": "function",
                "function": c.function.model_dump(include={"name", "arguments"}),
            }
            for c in reply.tool_calls
        ]
        messages.append({"role": "assistant", "content": reply.content, "tool_calls": calls})
        for call in reply.tool_calls:
            count = STOCK[json.loads(call.function.arguments)["item"]]
            messages.append({"role": "tool", "tool_call_id": call.id, "content": str(count)})
    return "gave up"


def anthropic_turn(client, messages, stream):
    tools = [{"name": "stock", "input_schema": SCHEMA}]
    request = {
        "model": "m",
        "max_tokens": 99,
        "system": SYSTEM,
        "messages": messages,
        "tools": tools,
    }
    if not stream:
        return client.messages.create(**request)
    with client.messages.stream(**request) as events:
        return events.get_final_message()


def anthropic_agent(url, stream, trim=list, **options):
    client, messages = anthropic_client(url, **options), [TASK]
    for _ in range(TURNS):
        reply = anthropic_turn(client, trim(messages), stream)
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            return reply.content[0].text
        kept = {"type", "text", "id", "name", "input"}
        blocks = [block.model_dump(include=kept) for block in reply.content]
        results = [
            {"type": "tool_result", "tool_use_id": c.id, "content": str(STOCK[c.input["item"]])}
            for c in calls
        ]
        messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
    return "gave up"


EVERY_WAY = [
    (agent, stream) for agent in (openai_agent, anthropic_agent) for stream in (False, True)
]


def ask(url, text="Hello", **options):
    messages = [{"role": "user", "content": text}]
    return openai_turn(openai_client(url, **options), messages, stream=False).message.content
