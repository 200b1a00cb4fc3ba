"""Operators that act on an MCP reply."""

from harness_lab.faults.model import Operator

OPERATORS: tuple[Operator, ...] = ()
