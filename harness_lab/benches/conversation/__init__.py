"""The conversation bench: re-enacts recorded conversations through a real agent loop."""

from harness_lab.benches.conversation.assembly import log_bench

__all__ = ["log_bench"]
