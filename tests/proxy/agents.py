"""One small agent for each real client. Neither knows of harness-lab."""

import json
import urllib.request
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


def responses_turn(client, items, stream, **more):
    tools = [{"type": "function", "name": "stock", "parameters": SCHEMA}]
    request = {"model": "m", "instructions": SYSTEM, "input": items, "tools": tools, **more}
    if not stream:
        return client.responses.create(**request)
    with client.responses.stream(**request) as events:
        return events.get_final_response()


def _outputs(reply):
    calls = [item for item in reply.output if item.type == "function_call"]
    counts = {call.call_id: STOCK[json.loads(call.arguments)["item"]] for call in calls}
    return [
        {"type": "function_call_output", "call_id": call_id, "output": str(count)}
        for call_id, count in counts.items()
    ]


def responses_agent(url, stream, trim=list, **options):
    client, items = openai_client(url, **options), [TASK]
    for _ in range(TURNS):
        reply = responses_turn(client, trim(items), stream)
        if not (outputs := _outputs(reply)):
            return reply.output_text
        items += [*(item.to_dict(warnings=False) for item in reply.output), *outputs]
    return "gave up"


def stored_responses_agent(url, stream, **options):
    """Leaves the history to the server."""
    client, items, more = openai_client(url, **options), TASK["content"], {}
    for _ in range(TURNS):
        reply = responses_turn(client, items, stream, **more)
        if not (items := _outputs(reply)):
            return reply.output_text
        more = {"previous_response_id": reply.id}
    return "gave up"


def gemini_chunks(url, contents, stream):
    """Over plain HTTP: Google's client cannot be installed beside the other test dependencies."""
    schema = {**SCHEMA, "type": "OBJECT", "properties": {"item": {"type": "STRING"}}}
    body = {
        "contents": contents,
        "systemInstruction": {"parts": [{"text": SYSTEM}]},
        "tools": [{"functionDeclarations": [{"name": "stock", "parameters": schema}]}],
    }
    method = {False: "generateContent", True: "streamGenerateContent?alt=sse"}
    target = f"{url}/v1beta/models/m:{method.get(stream, 'streamGenerateContent')}"
    with urllib.request.urlopen(target, json.dumps(body).encode()) as response:
        if stream is False:
            yield json.load(response)
            return
        for line in response:
            if data := line.removeprefix(b"data: ").strip(b"[,]\r\n"):
                yield json.loads(data)


def gemini_agent(url, stream, trim=list):
    contents = [{"parts": [{"text": TASK["content"]}]}]
    for _ in range(TURNS):
        said = [c["candidates"][0]["content"] for c in gemini_chunks(url, trim(contents), stream)]
        parts = [part for content in said for part in content["parts"] if "thought" not in part]
        calls = [part["functionCall"] for part in parts if "functionCall" in part]
        if not calls:
            return "".join(part["text"] for part in parts)
        results = [
            {"name": "stock", "response": {"result": STOCK[c["args"]["item"]]}} for c in calls
        ]
        contents += [*said, {"role": "user", "parts": [{"functionResponse": r} for r in results]}]
    return "gave up"


# Those that the first recordings were made with.
FIRST_WAYS = [
    (agent, stream) for agent in (openai_agent, anthropic_agent) for stream in (False, True)
]
EVERY_WAY = [
    *FIRST_WAYS,
    *((responses_agent, stream) for stream in (False, True)),
    (stored_responses_agent, True),
    *((gemini_agent, stream) for stream in (False, True, "array")),
]


def ask(url, text="Hello", **options):
    messages = [{"role": "user", "content": text}]
    return openai_turn(openai_client(url, **options), messages, stream=False).message.content
