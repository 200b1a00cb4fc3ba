"""Checks that can be put on any step, or on a whole run."""

from harness_lab.checks.messages import arguments_parse, calls_paired, instructions_kept
from harness_lab.checks.model import run_check

__all__ = ["arguments_parse", "calls_paired", "instructions_kept", "run_check"]
