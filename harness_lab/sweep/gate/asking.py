"""The options of the gate's sweeps, for the command and for pytest alike."""

import os
from collections.abc import Mapping
from typing import Any

from harness_lab.core.errors import NothingToScore, UsageError
from harness_lab.sweep.engine.results import Results
from harness_lab.sweep.gate.baseline import Baseline


def first_sweep(
    given: Mapping[str, Any], before: Baseline | None, updating: bool
) -> dict[str, Any]:
    """Takes from the baseline what repeats its trials, and nothing that would check less."""
    if given.get("changed") is not None:
        raise UsageError("a baseline covers all lines, so use --changed with sweep")
    if given.get("dry_run"):
        raise UsageError("a dry run checks nothing, so use --dry-run with sweep")
    if before is None:
        return dict(given)
    limit = None if updating else _limit_not_asked_for(given, before)
    if limit is not None:
        name, flag = f"{limit}={before.options.get(limit)}", f"--{limit.replace('_', '-')}"
        raise NothingToScore(
            f"nothing was checked: {flag} cut the baseline's sweep short. To check only that "
            f"much, add {flag} {before.options.get(limit)} (in pytest, {name}). To check more, "
            "update the baseline with a wider sweep"
        )
    return {**given, **{name: v for name, v in before.repeated.items() if given.get(name) is None}}


def _limit_not_asked_for(given: Mapping[str, Any], before: Baseline) -> str | None:
    if before.draw is not None and given.get("max_trials") is None:
        return "max_trials"
    was_capped = "max_trial_calls" in before.options and any(
        cell.total.hung for cell in before.cells.values()
    )
    return "max_trial_calls" if was_capped and given.get("max_trial_calls") is None else None


def second_sweep(first: Mapping[str, Any], results: Results) -> dict[str, Any] | None:
    """The options that differ from the first's. None if the cap leaves too few calls for it."""
    # The same replies again would make a varying model look steady.
    cache = first.get("cache") and os.path.join(first["cache"], "again")
    left, made = first.get("max_live_calls"), results.live_calls["made"]
    if left is not None and (left := left - made) < made:
        return None
    return {"cache": cache, "resume": False, "max_live_calls": left}
