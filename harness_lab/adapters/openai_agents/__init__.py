"""The adapter for agents of the OpenAI Agents SDK."""

from harness_lab.adapters.openai_agents.adapter import Adapter

__all__ = ["Adapter"]
