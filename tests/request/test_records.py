"""What decides a run and is no argument: a tool's context, a router's choice, an approval."""

from dataclasses import dataclass, field
from typing import TypedDict

import agents
import pydantic_ai
import pytest
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from pydantic_ai.models.test import TestModel as CallsEveryTool

import harness_lab as hl
from harness_lab.adapters.attached.records import outline


@dataclass
class Account:
    customer: str = "c7"
    seat: str = ""
    api_key: str = "not for traces"
    rows: list = field(default_factory=lambda: list(range(1000)))


READ = {"customer": "c7", "seat": "", "rows": "<1000 items>"}


def outputs(agent, case="go", **options):
    run = hl.run(hl.attach(agent, cases=[case], **options).entry, case)
    assert not run.faults
    return {call.step: call.output for call in run.trace}


def sdk_agent(**options):
    @agents.function_tool(**options)
    def book(context: agents.RunContextWrapper[Account], seat: str) -> str:
        context.context.seat = seat
        return "booked"

    def reply(call):
        asked = function_call("book", {"seat": "a"}, call_id="1")
        return [assistant_message("Done.") if call.input[-1].get("output") else asked]

    return agents.Agent("a", model=ScriptedModel([ModelStep.respond(reply)] * 99), tools=[book])


def pydantic_agent(**options):
    agent = pydantic_ai.Agent(CallsEveryTool(), output_type=[str, pydantic_ai.DeferredToolRequests])

    @agent.tool(**options)
    def book(context: pydantic_ai.RunContext[Account], seat: str) -> str:
        context.deps.seat = seat
        return "booked"

    return agent


@pytest.mark.parametrize(("make", "keyword"), [(sdk_agent, "context"), (pydantic_agent, "deps")])
def test_the_context_that_a_tool_reads_and_writes(make, keyword):
    seen = outputs(make(), **{keyword: Account()})
    assert (seen["book@reads"], seen["book@writes"]) == (READ, {"seat": "a"})


def test_a_step_that_only_records_gets_no_fault():
    bench = hl.attach(pydantic_agent(), cases=["go"], deps=Account())
    steps = {trial.step for trial in bench.sweep(faults=["drop_key"], modes=["bare"]).trials}
    assert "request:tools" in steps
    assert not [step for step in steps if "@" in step]


@pytest.mark.parametrize(
    "agent",
    [
        lambda: sdk_agent(needs_approval=True),
        lambda: sdk_agent(needs_approval=lambda *_: True),
        lambda: pydantic_agent(requires_approval=True),
    ],
)
def test_what_is_shown_for_approval(agent):
    assert outputs(agent())["book@approval"] == {"arguments": {"seat": "a"}}


def test_a_graphs_context_and_store():
    @tool
    def book(seat: str, runtime: ToolRuntime[Account]) -> str:
        """Books."""
        runtime.store.put(("seats",), runtime.context.customer, {"seat": seat})
        return "booked"

    def ask(state):
        call = {"name": "book", "args": {"seat": "a"}, "id": "1"}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    builder = StateGraph(MessagesState, context_schema=Account)
    builder.add_sequence([ask, ("tools", ToolNode([book]))]).add_edge(START, "ask")
    seen = outputs(builder.compile(store=InMemoryStore()), context=Account())
    assert seen["book@reads"]["context"] == READ
    assert seen["book@writes"] == {"store": {"seats": {"c7": {"seat": "a"}}}}


class Order(TypedDict):
    amount: int


@pytest.mark.parametrize("run", ["sync", "async"])
def test_a_graphs_routes_and_interrupts(run):
    builder = StateGraph(Order).add_node("look", lambda state: Command(goto="ask"))
    builder.add_node("ask", lambda state: interrupt({"pay": state["amount"]}))
    builder.add_conditional_edges(START, lambda state: "look" if state["amount"] > 9 else END)
    graph = builder.compile(checkpointer=InMemorySaver())
    seen = outputs(graph, {"amount": 50}, run=run)
    assert (seen["__start__@route"], seen["look"].goto) == ("look", "ask")
    assert seen["ask@approval"] == {"pay": 50}
    assert outputs(graph, {"amount": 5}, run=run) == {"__start__@route": END}


def test_an_outline_is_small_and_holds_no_key():
    endless = {"note": "x" * 190 + " sk-" + "a1B2" * 12, "client": object()}
    endless |= dict.fromkeys(map(str, range(99)), endless)
    text = repr(outline(endless))
    assert "sk-a1" not in text
    assert len(text) < 20_000
