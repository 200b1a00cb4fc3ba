"""A model's stream reaches the program as it comes, and is checked when it ends."""

import asyncio

import agents
import pydantic_ai as pai
import pytest
from agents.testing import ModelStep, ScriptedModel, assistant_message
from attach.shops import SHOPS, Chat, Responses
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from pydantic_ai.models.function import FunctionModel

import harness_lab as hl

WORDS = ["It ", "costs ", "4.5"]


def spoken(log):
    for word in WORDS:
        log.append("sent")
        yield word


def langgraph_sync(log):
    class Speaking(Chat):
        def _stream(self, messages, stop=None, run_manager=None, **kwargs):
            for word in spoken(log):
                yield ChatGenerationChunk(message=AIMessageChunk(word))

    class Listener(BaseCallbackHandler):
        run_inline = True

        def on_llm_new_token(self, token, **kwargs):
            log.extend(["got"] if token else [])

    def run(graph, given, config):
        return list(graph.stream(given, {"callbacks": [Listener()]}, stream_mode="messages"))

    return create_agent(Speaking(script=None)), run, Listener


def langgraph_async(log):
    graph, _, listener = langgraph_sync(log)

    async def run(graph, given, config):
        config = {"callbacks": [listener()]}
        return [event async for event in graph.astream(given, config, stream_mode="messages")]

    return graph, run


def pydantic_ai(log):
    async def stream(messages, info):
        for word in spoken(log):
            yield word

    async def run(agent, given):
        async with agent.run_stream(given) as result:
            async for _ in result.stream_text(delta=True, debounce_by=None):
                log.append("got")

    return pai.Agent(FunctionModel(stream_function=stream)), run


def openai_agents(log):
    class Speaking(Responses):
        async def stream_response(self, *args, **kwargs):
            model = ScriptedModel([ModelStep(output=[assistant_message("".join(WORDS))])])
            async for event in model.stream_response(*args, **kwargs):
                log.append("sent")
                yield event
                await asyncio.sleep(0)

    async def run(agent, given, **options):
        async for event in agents.Runner.run_streamed(agent, given, **options).stream_events():
            log.extend(["got"] if event.type == "raw_response_event" else [])

    return agents.Agent("shop", model=Speaking(None)), run


each_way = pytest.mark.parametrize(
    "build", [langgraph_sync, langgraph_async, pydantic_ai, openai_agents]
)


def attached(build, log, **keywords):
    agent, run, *_ = build(log)
    return hl.attach(agent, cases=["ink"], run=run, **keywords)


@each_way
def test_the_first_token_arrives_before_the_last_is_sent(build):
    log = []
    run = hl.run(attached(build, log).entry, "ink")

    assert run.error is None and not run.diagnosis.detected
    assert "sent" in log[log.index("got") :]
    assert [call.output["content"] for call in run.trace if call.step == "model"] == [
        "It costs 4.5"
    ]


@each_way
def test_the_reply_is_checked_when_it_ends(build):
    log = []
    checks = {"model": {"contract": lambda reply: "4.5" not in reply["content"]}}
    run = hl.run(attached(build, log, checks=checks).entry, "ink")

    assert "got" in log
    assert isinstance(run.error, hl.Violation)
    assert run.diagnosis.step == "model"


@pytest.mark.parametrize("framework", SHOPS)
def test_a_streamed_reply_is_reused_in_a_trial(framework):
    bench = SHOPS[framework]().bench(run="stream", costly=True)
    live = bench.sweep(layers="tool", faults="raise", modes="contract").live_calls

    assert live["saved"] > 0


@pytest.mark.parametrize("framework", SHOPS)
def test_checks_given_to_attach_apply_under_run(framework):
    bench = SHOPS[framework]().bench(checks={"price": {"contract": lambda price: price < 1}})

    assert hl.run(bench.entry, "ink").diagnosis.step == "price"
