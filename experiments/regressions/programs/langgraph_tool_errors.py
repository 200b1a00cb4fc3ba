"""An agent whose tool raises for an unknown code, and whose model is meant to hear of that."""

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

STOCK = {"A10": 4, "B22": 0, "D41": 17}


@tool
def count_stock(code: str) -> str:
    """Say how many of an article are in stock."""
    if code not in STOCK:
        raise ValueError(f"no article {code}")
    return f"{STOCK[code]} of {code}"


model = ChatOpenAI(model="gpt-4o").bind_tools([count_stock])
graph = StateGraph(MessagesState)
graph.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode([count_stock]))
graph.add_edge(START, "agent")
graph.add_conditional_edges("agent", tools_condition)
graph.add_edge("tools", "agent")
app = graph.compile()

for code in ("A10", "B22", "C35", "D41", "E50"):
    state = app.invoke({"messages": [("user", f"Do we have any {code}?")]})
    print(state["messages"][-1].content)
