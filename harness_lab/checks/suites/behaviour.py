"""The checks on a whole run that every source gets unasked. They need no domain and no learning."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from harness_lab.checks.answers import error_as_answer
from harness_lab.checks.decoding import results_decoded
from harness_lab.checks.doubled_turns import doubled_turn
from harness_lab.checks.loops import no_loop
from harness_lab.records.check import RunCheck


def behaviour_checks(without: Collection[str] = (), *, recorded: bool = False) -> list[RunCheck]:
    """Causes before consequences. `recorded` is for a run whose replies come from a log."""
    checks = [
        RunCheck("tool", "text_decoded", results_decoded),
        RunCheck("context", "turns_stored_once", partial(doubled_turn, recorded=recorded)),
        no_loop(),
        RunCheck("model", "ended_well", error_as_answer),
    ]
    return [replace(check, automatic=True) for check in checks if check.rule not in without]
