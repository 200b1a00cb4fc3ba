import asyncio
import functools
import json
import subprocess
import sys

import agents
import httpx2
import openai
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langgraph.graph import START, MessagesState, StateGraph
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from harness_lab.recorder.frameworks import agent_name

# It patches classes for good, so it runs in a process of its own.
PROGRAM = """
import functools, json, sys
from harness_lab.recorder.frameworks import follow_frameworks

found = []

def note(function, layer):
    found.append([function.__name__, layer])
    raise RuntimeError("the program must not see this")

import agents

@agents.input_guardrail
def early(context, agent, given): ...

follow_frameworks(note)
assert "pydantic_ai" not in sys.modules

import harness_lab as hl, pydantic_ai
from agents.extensions.handoff_filters import remove_all_tools
from pydantic_ai.capabilities import AbstractCapability, ProcessHistory

@agents.output_guardrail
async def trim_prompt(context, agent, output): ...

@agents.tool_input_guardrail
def allowed(data): ...

@agents.output_guardrail
@hl.layer("verify")
def a_step(context, agent, output): ...

@agents.function_tool
def guardrail(text: str) -> str: ...

def keep(count, data): ...

class Window:
    def __call__(self, data): ...

other = agents.Agent("other", instructions=lambda *_: "", tools=[guardrail])
agents.handoff(other, input_filter=remove_all_tools)
for count in (1, 2):
    agents.handoff(other, input_filter=functools.partial(keep, count))
config = agents.RunConfig()
config.call_model_input_filter = window = Window()
assert config.call_model_input_filter is window

def recent(messages): return messages[-1:]

class Summary(AbstractCapability):
    async def process_history(self, ctx, messages): return messages

agent = pydantic_ai.Agent("test", capabilities=[ProcessHistory(recent), Summary()])

@agent.output_validator
def shout(output): return output.upper()

assert agent.run_sync("hello").output.isupper()
print(json.dumps(found))
"""


def test_each_function_of_the_user_is_found_once_in_the_role_that_it_was_given():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [
        ["early", "guardrail"],
        ["trim_prompt", "guardrail"],
        ["allowed", "guardrail"],
        ["keep", "context"],
        ["__call__", "context"],
        ["process_history", "context"],
        ["recent", "context"],
        ["shout", "guardrail"],
    ]


def test_a_module_that_only_shares_a_frameworks_name_is_left_alone(tmp_path):
    (tmp_path / "agents.py").write_text("Handoff = 3\n")
    program = (
        "from harness_lab.recorder.frameworks import *; follow_frameworks(print)\n"
        "import agents; print(agents.Handoff, agent_name())"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"3", b"None"]


@pytest.fixture
def askers():
    return []


@pytest.fixture
def client(askers):
    def answer(request):
        askers.append(agent_name())
        message = {"role": "assistant", "content": f"Reply {len(askers)}"}
        choice = {"index": 0, "message": message, "delta": message, "finish_reason": "stop"}
        reply = {"id": "1", "created": 1, "model": "m", "choices": [choice]}
        if json.loads(request.content).get("stream"):
            return httpx2.Response(200, text=f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n")
        return httpx2.Response(200, json={**reply, "object": "chat.completion"})

    http = httpx2.AsyncClient(transport=httpx2.MockTransport(answer))
    return openai.AsyncOpenAI(base_url="http://127.0.0.1:9/v1", api_key="x", http_client=http)


@pytest.mark.parametrize("streamed", [False, True])
def test_an_agent_in_a_guardrail_has_its_own_name_and_a_plain_call_none(client, askers, streamed):
    model = agents.OpenAIChatCompletionsModel("m", client)
    untraced = agents.RunConfig(tracing_disabled=True)

    @agents.input_guardrail(run_in_parallel=False)
    async def screen(context, agent, given):
        await agents.Runner.run(agents.Agent("Judge", model=model), given, run_config=untraced)
        await client.chat.completions.create(model="m", messages=[])
        return agents.GuardrailFunctionOutput(None, False)

    async def ask():
        desk = agents.Agent("Desk", model=model, input_guardrails=[screen])
        if streamed:
            async for _ in agents.Runner.run_streamed(
                desk, "?", run_config=untraced
            ).stream_events():
                pass
        else:
            await agents.Runner.run(desk, "?", run_config=untraced)
        await client.chat.completions.create(model="m", messages=[])

    asyncio.run(ask())
    assert askers == ["Judge", None, "Desk", None]


def test_a_pydantic_ai_agent_is_named_streamed_or_not(client, askers):
    model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))

    async def ask():
        await pydantic_ai.Agent(model, name="first").run("?")
        async with pydantic_ai.Agent(model, name="second").run_stream("?") as stream:
            await stream.get_output()

    asyncio.run(ask())
    assert askers == ["first", "second"]


def test_langgraph_gives_the_agents_name_or_the_nodes(askers):
    def reply():
        askers.append(agent_name())
        return f"Reply {len(askers)}"

    model = GenericFakeChatModel(messages=iter(reply, None))
    agent = functools.partial(create_agent, model)
    graph = StateGraph(MessagesState).add_sequence(
        [
            ("plan", lambda state: {"messages": [model.invoke(state["messages"])]}),
            ("named", agent(name="Writer")),
            ("unnamed", agent()),
        ]
    )
    graph.add_edge(START, "plan").compile().invoke({"messages": ["?"]})
    agent().invoke({"messages": ["?"]})
    assert askers == ["plan", "Writer", "unnamed", None]
