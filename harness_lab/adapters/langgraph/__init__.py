"""The adapter for compiled LangGraph graphs, LangChain agents among them."""

from harness_lab.adapters.langgraph.adapter import Adapter

__all__ = ["Adapter"]
