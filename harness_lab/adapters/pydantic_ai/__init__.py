"""The adapter for pydantic-ai agents."""

from harness_lab.adapters.pydantic_ai.adapter import Adapter

__all__ = ["Adapter"]
