"""Finds state that trials leave behind, which would let one fault be detected for another."""

from collections.abc import Callable

from harness_lab.core.values.compare import first_difference
from harness_lab.core.values.describe import shorten
from harness_lab.runtime.modes import Mode
from harness_lab.sweep.engine.cost import Terms
from harness_lab.sweep.engine.score import first_new_finding
from harness_lab.sweep.engine.trial import PreparedCase

# A harness that is wrong one time in ten passes for leaky once in 100,000 cases.
CONFIRMATIONS = 4


def leak_in(prepared: PreparedCase, repeat_last_trial: Callable[[], object]) -> str | None:
    """How a clean run after the trials departs from the one before, if it does so every time."""
    mode = max(prepared.quiet_modes, key=lambda mode: mode.alertness)
    departure = _departure(prepared, mode)
    for _ in range(CONFIRMATIONS if departure else 0):
        # A clean run may itself clear what a trial left, so the trial comes first again.
        repeat_last_trial()
        if _departure(prepared, mode) is None:
            return None
    return departure


def _departure(prepared: PreparedCase, mode: Mode) -> str | None:
    harness, before = prepared.harness, prepared.calibration.clean[mode.name]
    after = harness.run(prepared.case, mode, None, Terms(before.recording))
    prepared.calibration.runs.append(after)
    if finding := first_new_finding(after, before):
        return f"{finding.step or 'the harness'}: {finding.message}"
    if prepared.calibration.answer_varies:
        return None
    change = first_difference(before.answer, harness.answer_of(after))
    return change and shorten(f"the answer changed {change.describe('before', 'after')}")
