"""The checks on a whole run that every source gets unasked. They need no domain and no learning."""

from collections.abc import Collection
from functools import partial
from typing import Any

from harness_lab.checks.answers import ended_well
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.decoding import results_decoded
from harness_lab.checks.doubled_turns import doubled_turn
from harness_lab.checks.loops import no_loop
from harness_lab.checks.overriding import AutomaticCheck
from harness_lab.core.records.check import RunCheck


def behaviour_checks(without: Collection[str] = (), *, recorded: bool = False) -> list[RunCheck]:
    """Causes before consequences. `recorded` is for a run whose replies come from a log."""
    checks = [
        AutomaticCheck("tool", "text_decoded", results_decoded),
        AutomaticCheck("context", "turns_stored_once", partial(doubled_turn, recorded=recorded)),
        AutomaticCheck(None, "no_loop", no_loop().judge),
        AutomaticCheck(None, "ended_well", ended_well),
    ]
    return [check for check in checks if check.rule not in without]


def with_behaviour(checks: CheckSet) -> CheckSet:
    """For a source that joins a run which has begun, as a proxy does."""
    has_them = any(isinstance(check, AutomaticCheck) for check in checks.run_checks)
    return checks if has_them else CheckSet.of([checks, behaviour_checks()])


def overrides_in(checks: Any) -> list[RunCheck]:
    """Those among `checks` that stand in for one of these."""
    names = {check.rule for check in behaviour_checks()}
    return [check for check in CheckSet.of(checks).run_checks if check.rule in names]
