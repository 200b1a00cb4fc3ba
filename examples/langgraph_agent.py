"""A LangGraph agent on the bench. The model is scripted, so this runs offline.

python examples/langgraph_agent.py
harness-lab steps examples/langgraph_agent.py
harness-lab sweep examples/langgraph_agent.py
"""

import os
import uuid

os.environ.setdefault("LANGSMITH_TRACING", "false")

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import ToolNode, tools_condition

import harness_lab as hl


@tool
def price(item: str) -> float:
    """The price of an item."""
    return {"ink": 4.5, "jam": 3.25}[item]


class Scripted(BaseChatModel):
    """Put your own chat model in its place, with `.bind_tools([price])`."""

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        last = messages[-1]
        if last.type == "tool":
            reply = AIMessage(f"It costs {last.text}.")
        else:
            call = {"name": "price", "args": {"item": last.text}, "id": uuid.uuid4().hex}
            reply = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


model = Scripted()


def trim(state: MessagesState) -> dict:
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *state["messages"][-20:]]}


def agent(state: MessagesState) -> dict:
    return {"messages": [model.invoke(state["messages"])]}


builder = StateGraph(MessagesState).add_sequence([trim, agent])
builder.add_node("tools", ToolNode([price]))
builder.add_edge(START, "trim").add_edge("tools", "trim")
builder.add_conditional_edges("agent", tools_condition)
graph = builder.compile()

bench = hl.attach(
    graph,
    cases=["ink", "jam"],
    layers={"trim": "context", "agent": "model"},
    answer=lambda state: state["messages"][-1].text,
    config={"recursion_limit": 15},  # Some faults make an agent loop.
)

if __name__ == "__main__":
    for mode, counts in bench.sweep(modes="bare,contract").summary.items():
        print(f"{mode}: localized {counts['localized']} of {counts['scored']}")
