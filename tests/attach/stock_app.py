"""An application on the plain clients, which knows nothing of harness-lab."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai

STOCK = {"ink": 3, "jam": 5}
SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}}
OFFERED = [{"type": "function", "function": {"name": "stock", "parameters": SCHEMA}}]


def instructions():
    return "Count the stock."


def stock(item, shelf):
    return STOCK[item]


TOOLS = {"stock": stock}


class Memory:
    def trim(self, messages):
        return messages[-20:]


class App:
    def __init__(self, url, **options):
        self.url, self.options = url, {"api_key": "key-0123456789", "max_retries": 0, **options}
        self.client = openai.OpenAI(base_url=f"{url}/v1", **self.options)
        self.async_client = openai.AsyncOpenAI(base_url=f"{url}/v1", **self.options)

    def request(self, history):
        system = {"role": "system", "content": instructions()}
        return {"model": "m", "tools": OFFERED, "messages": [system, *Memory().trim(history)]}

    def act(self, history, reply):
        history.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls or ():
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": str(result)})
        return bool(reply.tool_calls)

    def ask(self, text, history=None):
        history = [] if history is None else history
        history.append({"role": "user", "content": text})
        for _ in range(4):
            reply = self.client.chat.completions.create(**self.request(history)).choices[0].message
            if not self.act(history, reply):
                break
        return reply.content

    async def ask_async(self, text):
        history = [{"role": "user", "content": text}]
        for _ in range(4):
            completion = await self.async_client.chat.completions.create(**self.request(history))
            if not self.act(history, reply := completion.choices[0].message):
                break
        return reply.content

    def ask_in_thread(self, text):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(self.ask, text).result()

    def tokens(self, text):
        history = [{"role": "user", "content": text}]
        first = self.client.chat.completions.create(**self.request(history))
        self.act(history, first.choices[0].message)
        for chunk in self.client.chat.completions.create(**self.request(history), stream=True):
            if chunk.choices and chunk.choices[0].delta.content:
                yield chunk.choices[0].delta.content

    async def tokens_async(self, text):
        history = [{"role": "user", "content": text}]
        create = self.async_client.chat.completions.create
        self.act(history, (await create(**self.request(history))).choices[0].message)
        async for chunk in await create(**self.request(history), stream=True):
            if chunk.choices and chunk.choices[0].delta.content:
                yield chunk.choices[0].delta.content

    def ask_anthropic(self, text):
        import anthropic

        client = anthropic.Anthropic(base_url=self.url, **self.options)
        history, tools = (
            [{"role": "user", "content": text}],
            [{"name": "stock", "input_schema": SCHEMA}],
        )
        for _ in range(2):
            reply = client.messages.create(
                model="m",
                max_tokens=99,
                system=instructions(),
                tools=tools,
                messages=Memory().trim(history),
            )
            results = [
                {"type": "tool_result", "tool_use_id": b.id, "content": str(stock(**b.input))}
                for b in reply.content
                if b.type == "tool_use"
            ]
            said = [block.model_dump(exclude_none=True) for block in reply.content]
            history += [
                {"role": "assistant", "content": said},
                {"role": "user", "content": results},
            ]
        return reply.content[0].text
