"""Checks that can be put on any step, or on a whole run."""

from harness_lab.checks.kept import instructions_kept
from harness_lab.checks.messages import calls_paired, stored_calls_paired, well_formed
from harness_lab.checks.model import run_check
from harness_lab.checks.replies import arguments_parse

__all__ = [
    "arguments_parse",
    "calls_paired",
    "instructions_kept",
    "run_check",
    "stored_calls_paired",
    "well_formed",
]
