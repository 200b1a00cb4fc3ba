"""Attaches any callable: its model calls are taken from its HTTP client."""

from harness_lab.adapters.function.adapter import Adapter

__all__ = ["Adapter"]
