"""One small agent in each framework. `bugs` maps a layer to a change of that step's own output.

The models make up a new call id on every call, as real ones do.
"""

import json
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import agents
import pydantic_ai as pai
from agents.run_config import ModelInputData
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain.agents.middleware import after_agent, before_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, RemoveMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.usage import UsageLimits

import harness_lab as hl

PRICES = {"ink": 4.5}


class Shop(NamedTuple):
    agent: Any
    options: dict
    run_plainly: Callable
    answer: Callable

    def bench(self, **more):
        return hl.attach(self.agent, cases=["ink"], **{**self.options, **more})


def through(bugs, layer, output):
    return bugs[layer](output) if layer in bugs else output


def fresh_id():
    return uuid.uuid4().hex


class Chat(BaseChatModel):
    """`script(messages)` gives the reply, and `bug` changes the whole result."""

    script: Any
    bug: Any = None

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        result = ChatResult(generations=[ChatGeneration(message=self.script(messages))])
        return self.bug(result) if self.bug else result

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        reply = self._generate(messages).generations[0].message
        for word in reply.text.partition(" "):
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=reply.tool_calls))


def calling(name, **args):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": fresh_id()}])


def quote(messages):
    results = [message for message in messages if message.type == "tool"]
    return AIMessage(f"It costs {results[-1].content}") if results else calling("price", item="ink")


def langgraph_shop(**bugs):
    @tool
    def price(item: str) -> float:
        """The price of an item."""
        return through(bugs, "tool", PRICES[item])

    @before_model
    def trim(state, runtime):
        kept = through(bugs, "context", state["messages"][-9:])
        return None if kept is None else {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *kept]}

    @after_agent
    def guard(state, runtime):
        last = state["messages"][-1]
        return through(bugs, "guardrail", {"messages": [AIMessage(last.text, id=last.id)]})

    model = Chat(script=quote, bug=bugs.get("model"))
    agent = create_agent(model, [price], system_prompt="Quote.", middleware=[trim, guard])
    config = {"recursion_limit": 12}
    return Shop(
        agent,
        {"config": config},
        lambda: agent.invoke({"messages": [("user", "ink")]}, config),
        lambda state: state["messages"][-1].content,
    )


def pydantic_quote(messages, info=None):
    results = [p for m in messages for p in m.parts if p.part_kind == "tool-return"]
    if results:
        return pai.ModelResponse([pai.TextPart(f"It costs {results[-1].content}")])
    return pai.ModelResponse([pai.ToolCallPart("price", {"item": "ink"}, fresh_id())])


def pydantic_model(script):
    async def stream(messages, info):
        for part in script(messages, info).parts:
            if part.part_kind == "text":
                for word in part.content.partition(" "):
                    yield word
            else:
                yield {0: DeltaToolCall(part.tool_name, part.args_as_json_str())}

    return FunctionModel(script, stream_function=stream)


def pydantic_shop(**bugs):
    class Quoting(WrapperModel):
        async def request(self, *args):
            return through(bugs, "model", await super().request(*args))

    def trim(messages):
        return through(bugs, "context", messages[-9:])

    agent = pai.Agent(
        Quoting(pydantic_model(pydantic_quote)),
        system_prompt="Quote.",
        capabilities=[ProcessHistory(trim)],
    )

    @agent.tool_plain
    def price(item: str) -> float:
        return through(bugs, "tool", PRICES[item])

    @agent.output_validator
    def guard(reply: str) -> str:
        return through(bugs, "guardrail", reply)

    limits = UsageLimits(request_limit=4)
    return Shop(
        agent,
        {"usage_limits": limits},
        lambda: agent.run_sync("ink", usage_limits=limits),
        lambda result: result.output,
    )


class Responses(agents.Model):
    """`script(input)` gives the output items, and `bug` changes the whole response."""

    def __init__(self, script, bug=None):
        self.script, self.bug = script, bug or (lambda response: response)

    async def get_response(self, system_instructions, input, *args, **kwargs):
        return self.bug(agents.ModelResponse(self.script(input), agents.Usage(), None))

    async def stream_response(self, system_instructions, input, *args, **kwargs):
        response = await self.get_response(system_instructions, input)
        model = ScriptedModel([ModelStep(output=response.output)])
        async for event in model.stream_response(system_instructions, input, *args, **kwargs):
            yield event


def results_of(items):
    return [i["output"] for i in items if agents_field(i, "type") == "function_call_output"]


def agents_field(item, name):
    return item.get(name) if isinstance(item, dict) else None


def asking(name, **args):
    return [function_call(name, json.dumps(args), call_id=fresh_id())]


def agents_quote(items):
    results = results_of(items)
    return (
        [assistant_message(f"It costs {results[-1]}")] if results else asking("price", item="ink")
    )


def agents_shop(**bugs):
    @agents.function_tool
    def price(item: str) -> float:
        return through(bugs, "tool", PRICES[item])

    def trim(data):
        kept = through(bugs, "context", data.model_data.input[-9:])
        return None if kept is None else ModelInputData(kept, data.model_data.instructions)

    @agents.output_guardrail
    def guard(context, agent, reply):
        return through(bugs, "guardrail", agents.GuardrailFunctionOutput(None, False))

    model = Responses(agents_quote, bugs.get("model"))
    agent = agents.Agent(
        "shop", instructions="Quote.", model=model, tools=[price], output_guardrails=[guard]
    )
    options = {"run_config": agents.RunConfig(call_model_input_filter=trim), "max_turns": 4}
    return Shop(
        agent,
        options,
        lambda: agents.Runner.run_sync(agent, "ink", **options),
        lambda result: result.final_output,
    )


SHOPS = {"langgraph": langgraph_shop, "pydantic-ai": pydantic_shop, "openai-agents": agents_shop}
