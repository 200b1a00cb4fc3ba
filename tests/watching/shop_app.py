"""One small agent, on two clients and three frameworks: `shop_app.py KIND URL [stream]`.

It does not import harness-lab. `shop_bugs.py` writes bugs into this text.
"""

import asyncio
import json
import sys

KIND, URL, STREAM = sys.argv[1], sys.argv[2], "stream" in sys.argv[3:]
KEY = "Zq81hTTv03mWpLx7Rk55"
INSTRUCTIONS = "You work in a shop. Look up each price, and never guess. Answer in dollars."
PRICES = {"ink": 4.5, "jam": 3.25, "tea": 7.75, "oil": 12.5, "wax": 1.5}
SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}
FUNCTION = {"name": "price", "description": "The price of an item.", "parameters": SCHEMA}


def price(item: str) -> str:
    """The price of an item."""
    return json.dumps({"item": item, "price": PRICES[item]})


def trim(history):
    return history[-20:]


TOOLS = {"price": price}


def chat_turn(client, history):
    messages = [{"role": "system", "content": INSTRUCTIONS}, *trim(history)]
    request = {"model": "m", "messages": messages}
    request["tools"] = [{"type": "function", "function": FUNCTION}]
    if STREAM:
        with client.chat.completions.stream(**request) as stream:
            reply = stream.get_final_completion().choices[0].message
    else:
        reply = client.chat.completions.create(**request).choices[0].message
    added = [{"role": "assistant", "content": reply.content}]
    for call in reply.tool_calls or ():
        function = {"name": call.function.name, "arguments": call.function.arguments}
        entry = {"id": call.id, "type": "function", "function": function}
        added[0].setdefault("tool_calls", []).append(entry)
        result = TOOLS[call.function.name](**json.loads(call.function.arguments))
        added.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return added


def on_openai(question):
    from openai import OpenAI

    history = [{"role": "user", "content": question}]
    with OpenAI(base_url=f"{URL}/v1", api_key=KEY) as client:
        while history[-1]["role"] != "assistant":
            history += chat_turn(client, history)
    return history[-1]["content"]


async def on_anthropic(question):
    from anthropic import AsyncAnthropic

    history = [{"role": "user", "content": question}]
    tools = [{"name": "price", "description": FUNCTION["description"], "input_schema": SCHEMA}]
    request = {"model": "m", "max_tokens": 99, "system": INSTRUCTIONS, "tools": tools}
    async with AsyncAnthropic(base_url=URL, api_key=KEY) as client:
        while True:
            if STREAM:
                async with client.messages.stream(messages=trim(history), **request) as stream:
                    reply = await stream.get_final_message()
            else:
                reply = await client.messages.create(messages=trim(history), **request)
            results = [
                {"type": "tool_result", "tool_use_id": use.id, "content": price(**use.input)}
                for use in reply.content
                if use.type == "tool_use"
            ]
            if not results:
                return reply.content[0].text
            history.append({"role": "assistant", "content": reply.content})
            history.append({"role": "user", "content": results})


def on_langgraph(question):
    import operator
    from typing import Annotated

    from langgraph.graph import END, START, StateGraph
    from openai import OpenAI

    with OpenAI(base_url=f"{URL}/v1", api_key=KEY) as client:
        graph = StateGraph(Annotated[list, operator.add])
        graph.add_node("turn", lambda history: chat_turn(client, history))
        graph.add_edge(START, "turn")
        graph.add_conditional_edges("turn", lambda h: "turn" if h[-1]["role"] == "tool" else END)
        return graph.compile().invoke([{"role": "user", "content": question}])[-1]["content"]


def on_langchain(question):
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_model_call
    from langchain_openai import ChatOpenAI

    @wrap_model_call
    def trimming(request, handler):
        return handler(request.override(messages=trim(request.messages)))

    model = ChatOpenAI(model="m", base_url=f"{URL}/v1", api_key=KEY, streaming=STREAM)
    agent = create_agent(model, [price], system_prompt=INSTRUCTIONS, middleware=[trimming])
    return agent.invoke({"messages": [question]})["messages"][-1].content


async def on_pydantic_ai(question):
    from openai import AsyncOpenAI
    from pydantic_ai import Agent
    from pydantic_ai.capabilities import ProcessHistory
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def drain(_context, events):
        async for _ in events:
            pass

    async with AsyncOpenAI(base_url=f"{URL}/v1", api_key=KEY) as client:
        model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))
        trimming = [ProcessHistory(trim)]
        agent = Agent(model, instructions=INSTRUCTIONS, tools=[price], capabilities=trimming)
        return (await agent.run(question, event_stream_handler=drain if STREAM else None)).output


async def on_openai_agents(question):
    from agents import Agent, OpenAIResponsesModel, RunConfig, Runner, function_tool
    from agents.run import ModelInputData
    from openai import AsyncOpenAI

    def trimming(call):
        return ModelInputData(trim(call.model_data.input), call.model_data.instructions)

    config = RunConfig(tracing_disabled=True, call_model_input_filter=trimming)
    async with AsyncOpenAI(base_url=f"{URL}/v1", api_key=KEY) as client:
        model, tools = OpenAIResponsesModel("m", client), [function_tool(price)]
        agent = Agent(name="shop", instructions=INSTRUCTIONS, model=model, tools=tools)
        if not STREAM:
            return (await Runner.run(agent, question, run_config=config)).final_output
        result = Runner.run_streamed(agent, question, run_config=config)
        async for _ in result.stream_events():
            pass
        return result.final_output


for item in PRICES:
    answer = globals()[f"on_{KIND}"](f"What does one pack of {item} cost?")
    print(answer if isinstance(answer, str) else asyncio.run(answer))
