"""The conversation bench: re-enacts recorded conversations through a real agent loop."""

from harness_lab.adapters.conversation.assembly import log_bench

__all__ = ["log_bench"]
