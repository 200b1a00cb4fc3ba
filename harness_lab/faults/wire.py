"""Operators that act on a model reply on the wire."""

from harness_lab.faults.model import Operator

OPERATORS: tuple[Operator, ...] = ()
