"""One agent, with a choice of bugs, in each source of model traffic.

Each function gives a bench, and adds to `sent` the text of all that its model is sent.
"""

import json
from dataclasses import dataclass

import agents
import openai
import pydantic_ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import harness_lab as hl

QUESTION = "How much ink is left?"


@dataclass
class Shop:
    instructions: str = "You count stock."
    has_refund: bool = True
    has_shelf: bool = True
    temperature: float | None = 0.25
    tool_choice: str | None = None
    result: str = "3"

    @property
    def settings(self):
        given = {"temperature": self.temperature, "tool_choice": self.tool_choice}
        return {key: value for key, value in given.items() if value is not None}

    @property
    def functions(self):
        def stock(item: str, shelf: int = 1) -> str:
            """Counts an item."""
            return self.result

        def stripped(item: str) -> str:
            """Counts an item."""
            return self.result

        def refund(order: str) -> str:
            """Refunds an order."""
            return "done"

        stripped.__name__ = "stock"
        return [stock if self.has_shelf else stripped, *([refund] if self.has_refund else [])]

    @property
    def definitions(self):
        return [convert_to_openai_tool(function) for function in self.functions]

    @property
    def messages(self):
        call = {"name": "stock", "arguments": '{"item": "ink"}'}
        calls = [{"id": "a", "type": "function", "function": call}]
        return [
            {"role": "system", "content": self.instructions},
            {"role": "user", "content": QUESTION},
            {"role": "assistant", "content": None, "tool_calls": calls},
            {"role": "tool", "tool_call_id": "a", "content": self.result},
            {"role": "assistant", "content": "Counted."},
        ]


def log(shop, folder):
    entry = {"messages": shop.messages, "tools": shop.definitions, "user": "u1", **shop.settings}
    (folder / "log.jsonl").write_text(json.dumps(entry))
    return folder / "log.jsonl"


def spans(shop, folder, error=None):
    def span(end):
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": json.dumps(shop.messages[:end]),
            "gen_ai.output.messages": "" if error else json.dumps([shop.messages[end]]),
            "gen_ai.tool.definitions": json.dumps(shop.definitions),
            **{f"gen_ai.request.{key}": value for key, value in shop.settings.items()},
        }
        pairs = [
            {"key": key, "value": {"stringValue" if isinstance(v, str) else "doubleValue": v}}
            for key, v in attributes.items()
        ]
        status = {"code": 2, "message": error} if error else {}
        ids = {"traceId": "1", "spanId": str(end), "startTimeUnixNano": end}
        return {**ids, "attributes": pairs, "status": status}

    listed = [span(2)] if error else [span(2), span(4)]
    document = {"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]}
    (folder / "spans.json").write_text(json.dumps(document))
    return folder / "spans.json"


def proxy(shop, sent, upstream):
    def say(_headers, body):
        sent.append(json.dumps(body))
        return "Counted."

    upstream.say = say

    def entry(_):
        with hl.model_proxy(f"{upstream.url}/v1") as url:
            client = openai.OpenAI(base_url=url, api_key="none", max_retries=0)
            with client:
                reply = client.chat.completions.create(
                    model="m", messages=shop.messages[:4], tools=shop.definitions, **shop.settings
                )
        return reply.choices[0].message.content

    return hl.Bench(entry, cases=[QUESTION])


def openai_agents(shop, sent, **options):
    def reply(call):
        tools = [(t.name, t.description, t.params_json_schema) for t in call.tools]
        sent.append(repr((call.system_instructions, tools, call.model_settings)))
        if call.input[-1].get("output"):
            return [assistant_message("Counted.")]
        return [function_call("stock", {"item": "ink"}, call_id="a")]

    agent = agents.Agent(
        "shop",
        instructions=shop.instructions,
        model=ScriptedModel([ModelStep.respond(reply)] * 200),
        tools=[agents.function_tool(f, strict_mode=False) for f in shop.functions],
        model_settings=agents.ModelSettings(**shop.settings),
    )
    return hl.attach(agent, cases=[QUESTION], **options)


def pydantic(shop, sent, **options):
    def reply(messages, info):
        tools = [(t.name, t.description, t.parameters_json_schema) for t in info.function_tools]
        sent.append(repr((info.instructions, tools, info.model_settings)))
        call = ToolCallPart("stock", {"item": "ink"})
        return ModelResponse([TextPart("Counted.") if len(messages) > 1 else call])

    # pydantic-ai refuses a fixed tool_choice that forces a call, so it is given turn by turn.
    agent = pydantic_ai.Agent(
        FunctionModel(reply),
        instructions=shop.instructions,
        tools=shop.functions,
        model_settings=lambda _: shop.settings,
    )
    return hl.attach(agent, cases=[QUESTION], **options)


def langgraph(shop, sent, **options):
    class Model(BaseChatModel):
        temperature: float | None = None

        @property
        def _llm_type(self):
            return "scripted"

        def bind_tools(self, tools, **_):
            definitions = [convert_to_openai_tool(each) for each in tools]
            return self.bind(tools=definitions, tool_choice=shop.tool_choice)

        def _generate(self, messages, stop=None, run_manager=None, **keywords):
            sent.append(repr((messages[0].content, self.temperature, keywords)))
            calls = [{"name": "stock", "args": {"item": "ink"}, "id": "a"}]
            done = messages[-1].type == "tool"
            reply = AIMessage("Counted.") if done else AIMessage("", tool_calls=calls)
            return ChatResult(generations=[ChatGeneration(message=reply)])

    tools = [tool(function) for function in shop.functions]
    agent = create_agent(
        Model(temperature=shop.temperature), tools, system_prompt=shop.instructions
    )
    return hl.attach(agent, cases=[QUESTION], **options)


FRAMEWORKS = {"openai_agents": openai_agents, "pydantic": pydantic, "langgraph": langgraph}
