import operator
from dataclasses import dataclass
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest
from attach.shops import Chat, calling, quote
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    ToolRetryMiddleware,
    before_agent,
    before_model,
    dynamic_prompt,
    wrap_model_call,
)
from langchain.tools import ToolRuntime
from langchain_core.caches import InMemoryCache as ModelCache
from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage, ToolMessage
from langchain_core.tools import BaseTool, ToolException, tool
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime, get_runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy, Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel

import harness_lab as hl


class Order(TypedDict):
    text: str
    total: NotRequired[int]


@dataclass
class OrderRecord:
    text: str
    total: int = 0


class OrderModel(BaseModel):
    text: str
    total: int = 0


@tool
def price(item: str) -> float:
    """The price of an item."""
    return 4.5


def chain(schema, *nodes, **compiling):
    builder = StateGraph(schema).add_sequence(nodes).add_edge(START, nodes[0].__name__)
    return builder.compile(**compiling)


def run(graph, case, mode="contract", **keywords):
    return hl.run(hl.attach(graph, cases=[case], **keywords).entry, case, mode=mode)


def calls(result):
    return [(call.step, call.layer) for call in result.trace if "request:" not in call.step]


def count(state) -> dict:
    return {"total": 2}


@pytest.mark.parametrize("schema", [Order, OrderRecord, OrderModel])
@pytest.mark.parametrize(
    ("update", "words"),
    [(None, "returned None"), ({"totl": 2}, "did you mean 'total'"), ({"total": []}, "$.total")],
)
def test_the_update_is_checked_not_the_merged_state(schema, update, words):
    def parse(state) -> dict:
        return update

    diagnosis = run(chain(schema, count, parse), {"text": "a"}).diagnosis
    assert (diagnosis.layer, diagnosis.channel) == ("parse", "contract")
    assert words in diagnosis.message
    assert not run(chain(schema, count), {"text": "a"}).diagnosis.detected


def test_lawful_updates_raise_no_alarm():
    class Line(BaseModel):
        qty: int

    class Basket(BaseModel):
        line: Line | None = None
        seen: Annotated[list[int], lambda old, new: [*old, new]] = []

    def log(state):
        pass

    def fill(state):
        return {"line": {"qty": 1}, "seen": 3}

    def whole(state) -> Command[Literal["__end__"]]:
        return Command(update={"line": state.line}, goto=END)

    result = run(chain(Basket, log, fill, whole), {})
    assert not result.diagnosis.detected
    assert result.output == {"line": Line(qty=1), "seen": [3]}


def test_messages_under_another_reducer_are_checked_by_their_type():
    class Chatting(TypedDict):
        messages: Annotated[list[AnyMessage], operator.add]

    def reply(state):
        return {"messages": [AIMessage("Hello")]}

    bench = hl.attach(chain(Chatting, reply), cases=["hi"])
    assert bench.inject("reply", "retype", path="$.messages").trial.outcome == "localized"


def test_without_leaves_out_a_rule():
    def tool(state):
        pass

    graph = chain(Order, tool)
    assert run(graph, {"text": "a"}).diagnosis.layer == "tool"
    assert not run(graph, {"text": "a"}, without=["returns_an_update"]).diagnosis.detected


def test_a_node_cache_neither_skips_a_fault_nor_keeps_it():
    builder = StateGraph(Order).add_node(count, cache_policy=CachePolicy())
    graph = builder.add_edge(START, "count").compile(cache=InMemoryCache())
    bench = hl.attach(graph, cases=[{"text": "a"}])
    assert bench.inject("count", "change_number").trial.outcome == "silent_wrong"
    assert graph.invoke({"text": "a"})["total"] == 2


def test_a_model_cache_neither_skips_a_fault_nor_keeps_it():
    agent = create_agent(Chat(script=quote, cache=ModelCache()), [price])
    trial = hl.attach(agent, cases=["ink"]).inject("model", "change_number", path="$.content")
    assert trial.trial.outcome == "silent_wrong"
    assert agent.invoke({"messages": ["ink"]})["messages"][-1].text == "It costs 4.5"


@pytest.mark.parametrize("style", ["sync", "async", "stream"])
def test_an_interrupt_is_no_crash_and_the_checkpointer_stays_empty(style):
    def ask(state) -> dict:
        return {"total": interrupt("How many?")}

    saver = InMemorySaver()
    bench = hl.attach(
        chain(Order, count, ask, checkpointer=saver), cases=[{"text": "a"}], run=style
    )
    result = hl.run(bench.entry, {"text": "a"})
    assert result.output["__interrupt__"][0].value == "How many?"
    assert not result.diagnosis.detected
    assert bench.inject("count", "change_number").trial.outcome == "silent_wrong"
    assert not saver.storage


def test_a_run_function_can_approve_and_resume():
    def approving(graph, given, **options):
        graph.invoke(given, **options)
        return graph.invoke(Command(resume={"decisions": [{"type": "approve"}]}), **options)

    approval = HumanInTheLoopMiddleware({"price": True})
    agent = create_agent(
        Chat(script=quote), [price], middleware=[approval], checkpointer=InMemorySaver()
    )
    result = run(agent, "ink", run=approving)
    assert result.output["messages"][-1].text == "It costs 4.5"
    assert not result.diagnosis.detected
    assert ("HumanInTheLoopMiddleware.after_model", "guardrail") in calls(result)


def test_a_retry_policy_still_retries():
    attempts = []

    def flaky(state) -> dict:
        attempts.append(1)
        if len(attempts) % 2:
            raise ConnectionError
        return {"total": 1}

    policy = RetryPolicy(initial_interval=0, jitter=False)
    builder = StateGraph(Order).add_node(flaky, retry_policy=policy).add_edge(START, "flaky")
    results = hl.attach(builder.compile(), cases=[{"text": "a"}]).sweep(faults="raise")
    assert results.cases[0].false_alarms == ()
    assert {trial.outcome for trial in results.trials} == {"localized"}


def test_send_and_subgraphs():
    class Jokes(TypedDict):
        topics: list[str]
        jokes: Annotated[list[str], operator.add]

    def tell(state) -> dict:
        return {"jokes": [f"3 {state['topics'][0]}"]}

    builder = StateGraph(Jokes).add_node("each", chain(Jokes, tell).with_config(tags=["inner"]))
    builder.add_node("last", lambda state: {})

    def fan_out(state):
        return [Send("tell", {"topics": [topic]}) for topic in state["topics"]]

    builder.add_node(tell).add_conditional_edges(START, fan_out).add_edge("tell", "each")
    bench = hl.attach(
        builder.compile(), cases=[{"topics": list("abcd")}], layers={"each": "verify"}
    )
    results = bench.sweep(modes="contract", faults="raise,change_number")
    assert not results.cases[0].answer_varies
    assert [(t.step, t.layer, t.outcome) for t in results.trials] == [
        ("__start__@route", "router", "localized"),
        ("tell", "tell", "localized"),
        ("tell", "tell", "silent_wrong"),
        ("each/tell", "verify", "localized"),
        ("each/tell", "verify", "silent_wrong"),
    ]


def test_a_command_to_the_parent_graph_is_no_crash():
    def leave(state):
        return Command(update={"total": 5}, goto="after", graph=Command.PARENT)

    builder = StateGraph(Order).add_node("inner", chain(Order, leave))
    builder.add_node("after", lambda state: {"text": "done"}).add_edge(START, "inner")
    result = run(builder.compile(), {"text": "a"})
    assert (result.output, result.diagnosis.detected) == ({"text": "done", "total": 5}, False)


def test_a_node_that_uses_the_runtime_can_be_replayed():
    @dataclass
    class Rate:
        factor: int

    def scale(state, runtime: Runtime[Rate]) -> dict:
        get_stream_writer()("scaling")
        return {"total": runtime.context.factor * get_runtime(Rate).context.factor}

    case = {"input": {"text": "a"}, "context": Rate(3)}
    bench = hl.attach(chain(Order, scale), cases=[case], checks={"scale": {"pure": True}})
    trial = bench.inject("scale", "change_number", mode="hardened", call=0)
    assert trial.clean.output["total"] == 9
    assert (trial.trial.outcome, trial.trial.channel) == ("localized", "replay")


def test_replay_of_a_pure_node_does_not_ask_the_model_again():
    asked = []
    model = Chat(script=lambda messages: asked.append(1) or AIMessage("4"))

    def ask(state) -> dict:
        return {"total": int(model.invoke(state["text"]).text)}

    entry = hl.attach(chain(Order, ask), cases=[{}]).entry
    result = hl.run(entry, {"text": "a"}, mode="hardened", checks={"ask": {"pure": True}})
    assert (result.diagnosis.detected, asked) == (False, [1])


def test_each_run_has_its_own_copy_of_a_store_in_memory():
    store = InMemoryStore()
    store.put(("user",), "visits", {"n": 1})

    def visit(state, runtime: Runtime) -> dict:
        visits = runtime.store.get(("user",), "visits").value["n"] + 1
        runtime.store.put(("user",), "visits", {"n": visits})
        return {"total": visits}

    entry = hl.attach(chain(Order, visit, store=store), cases=[{}]).entry
    assert [hl.run(entry, {"text": "a"}).output["total"] for _ in range(2)] == [2, 2]


def loop_with(tools_node, keep=None):
    model = Chat(script=quote)

    def agent(state):
        return {"messages": [model.invoke(state["messages"][-keep if keep else 0 :])]}

    builder = StateGraph(MessagesState).add_node(agent).add_node("tools", tools_node)
    builder.add_edge(START, "agent").add_edge("tools", "agent")
    return builder.add_conditional_edges("agent", tools_condition).compile()


def test_a_tool_that_a_node_calls_by_hand_is_a_step():
    def tools(state):
        return {"messages": [price.invoke(call) for call in state["messages"][-1].tool_calls]}

    bench = hl.attach(loop_with(tools), cases=["ink"], layers={"price": "catalogue"})
    assert bench.inject("price", "retype").trial.blamed == "catalogue"


def test_trimming_inside_the_models_node_is_blamed_on_context():
    result = run(loop_with(ToolNode([price]), keep=1), "ink")
    assert (result.diagnosis.layer, result.diagnosis.step) == ("context", "agent:history")


def test_a_tool_nodes_error_handling_swallows_an_injected_crash():
    bench = hl.attach(loop_with(ToolNode([price], handle_tool_errors=True)), cases=["ink"])
    assert bench.inject("price", "raise", mode="bare").trial.outcome == "silent_wrong"
    assert bench.inject("price", "raise").trial.outcome == "localized"


def test_removing_a_call_by_id_is_seen_in_the_history_that_is_left():
    def forget(state):
        if len(state["messages"]) > 2:
            return {"messages": [RemoveMessage(state["messages"][1].id)]}
        return None

    history = ["ink", calling("price"), None]
    history[2] = ToolMessage("4.5", tool_call_id=history[1].tool_calls[0]["id"])
    graph = chain(MessagesState, forget)
    assert "has no call" in run(graph, history, layers={"forget": "context"}).diagnosis.message
    assert not run(graph, "hello", layers={"forget": "context"}).diagnosis.detected


def test_async_tools_subclasses_and_injected_arguments():
    @tool("price")
    async def slow(item: str, runtime: ToolRuntime[dict]) -> Command:
        """The price of an item."""
        said = ToolMessage(str(runtime.context["ink"]), tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [said]})

    class Counting(BaseTool):
        name: str = "price"
        description: str = "The price of an item."
        handle_tool_error: bool = True
        used: int = 0

        def _run(self, item: str) -> str:
            self.used += 1
            raise ToolException("4.5")

    counting = Counting()
    for each, style in ((slow, None), (counting, "sync"), (counting, "async")):
        agent = create_agent(Chat(script=quote), [each])
        result = run(agent, "ink", context={"ink": 4.5}, run=style)
        assert result.output["messages"][-1].text == "It costs 4.5"
        assert not result.diagnosis.detected
        assert [call.kwargs for call in result.trace.of_step("price")] == [{"item": "ink"}]
    assert counting.used == 2


@pytest.mark.parametrize("style", ["sync", "async"])
def test_middleware_around_the_model_call(style):
    @dynamic_prompt
    def persona(request) -> str:
        return "Quote."

    class Window(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request.override(messages=request.messages[-keep:]))

        async def awrap_model_call(self, request, handler):
            return await self.wrap_model_call(request, handler)

    middleware = [persona, Window(), ModelRetryMiddleware(), ToolRetryMiddleware()]
    agent = create_agent(Chat(script=quote), [price], middleware=middleware)
    bench = hl.attach(agent, cases=["ink"], run=style)
    keep = 9
    assert calls(hl.run(bench.entry, "ink"))[:3] == [
        ("persona", "prompt"),
        ("Window.wrap_model_call", "context"),
        ("model", "model"),
    ]
    assert "ModelRetryMiddleware" in bench.notes[-1] and "ToolRetryMiddleware" in bench.notes[-1]
    dropped = bench.inject("context", "drop_system_message", mode="bare").run
    assert dropped.trace.of_step("model")[0].args[0] == [{"role": "user", "content": "ink"}]
    assert bench.inject("persona", "no_output").trial.blamed == "prompt"
    keep = 1
    assert hl.run(bench.entry, "ink").diagnosis.layer == "context"


def test_a_crash_in_middleware_around_the_model_call_is_that_steps():
    @wrap_model_call
    async def trim(request, handler):
        raise KeyError("budget")

    result = run(create_agent(Chat(script=quote), [price], middleware=[trim]), "ink", "bare")
    assert (result.diagnosis.layer, type(result.error)) == ("context", KeyError)


def test_guardrails_that_refuse_are_verdicts():
    @before_agent(can_jump_to=["end"])
    def no_jam(state, runtime):
        if "jam" in state["messages"][-1].text:
            return {"messages": [AIMessage("No.")], "jump_to": "end"}
        return None

    pii = PIIMiddleware("email", strategy="block")
    agent = create_agent(Chat(script=quote), [price], middleware=[no_jam, pii])
    for case in ("jam", "mail a@example.com"):
        assert run(agent, case).diagnosis.channel == "verdict"
    results = hl.attach(agent, cases=["jam"]).sweep(modes="contract", faults="always_pass")
    assert [trial.outcome for trial in results.trials] == ["silent_wrong"]


def test_a_summarizer_and_structured_output_raise_no_alarm():
    class Quote(BaseModel):
        total: float

    def script(messages):
        done = any(message.type == "tool" for message in messages)
        return calling("Quote", total=4.5) if done else calling("price", item="ink")

    summarizer = SummarizationMiddleware(
        Chat(script=lambda _: AIMessage("They want ink.")),
        trigger=("messages", 3),
        keep=("messages", 2),
    )
    agent = create_agent(
        Chat(script=script), [price], middleware=[summarizer], response_format=Quote
    )
    result = run(agent, "ink")
    assert (result.output["structured_response"], result.findings) == (Quote(total=4.5), ())
    assert ("SummarizationMiddleware.before_model:model", "model") in calls(result)


def test_arguments_that_the_model_puts_right_are_recovered():
    def script(messages):
        return calling("price") if len(messages) == 1 else quote(messages[3:])

    result = run(create_agent(Chat(script=script), [price]), "ink")
    assert result.output["messages"][-1].text == "It costs 4.5"
    assert (result.diagnosis.layer, result.diagnosis.recovered) == ("model", True)


def test_a_function_that_is_a_step_already_stays_one_step():
    @hl.layer("context", contract=lambda update: update["total"] > 0)
    def parse(state):
        return {"total": 0}

    assert calls(run(chain(Order, parse), {"text": "a"})) == [("parse", "context")]


def test_what_is_out_of_reach_is_listed():
    inner = chain(Order, count)

    def delegate(state):
        return inner.invoke(state)

    @entrypoint()
    def workflow(text):
        return text.upper()

    assert "delegate calls" in hl.attach(chain(Order, delegate), cases=[{}]).notes[-1]
    assert "tasks" in hl.attach(workflow, cases=["a"]).notes[-1]
    assert run(workflow, "a").output == "A"


@pytest.mark.parametrize("name", ["PromptInjectionGuard", "Trimmer", "CachedSearch", "Plain"])
def test_the_layer_of_middleware_comes_from_its_place_and_not_its_name(name):
    middleware = [
        before_model(name=f"{name}1")(lambda state, runtime: None),
        before_model(name=f"{name}2", can_jump_to=["end"])(lambda state, runtime: None),
        wrap_model_call(name=f"{name}3")(lambda request, handler: handler(request)),
        before_agent(name=f"{name}4")(lambda state, runtime: None),
        type(name, (PIIMiddleware,), {})("email"),
    ]
    result = run(create_agent(Chat(script=quote), [price], middleware=middleware), "ink")
    layers = dict(calls(result))
    assert layers[f"{name}1.before_model"] == "context"
    assert layers[f"{name}2.before_model"] == "guardrail"
    assert layers[f"{name}3.wrap_model_call"] == "context"
    assert layers[f"{name}4.before_agent"] == "guardrail"
    assert layers[f"{name}[email].before_model"] == "guardrail"
