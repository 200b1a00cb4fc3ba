"""Gives each trial its one outcome."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from harness_lab.engine.calibration import CleanRun, event_of
from harness_lab.engine.harness import Harness
from harness_lab.faults.injection import Injection
from harness_lab.records.diagnosis import Diagnosis
from harness_lab.records.run import Run
from harness_lab.values.compare import same

Outcome = Literal[
    "localized",
    "misblamed",
    "unattributed",
    "silent_wrong",
    "unnoticed",
    "hung",
    "not_reached",
    "no_effect",
    "error",
]
DETECTED: tuple[Outcome, ...] = ("localized", "misblamed", "unattributed")
SCORED: tuple[Outcome, ...] = (*DETECTED, "silent_wrong", "unnoticed", "hung")
UNSCORED: tuple[Outcome, ...] = ("not_reached", "no_effect", "error")


class Score(NamedTuple):
    outcome: Outcome
    blamed: str | None = None
    channel: str | None = None


def score(
    run: Run, injection: Injection, clean: CleanRun, harness: Harness, answer_varies: bool
) -> Score:
    if injection.error is not None:
        return Score("error")
    if not injection.reached:
        return Score("not_reached")
    if not injection.hits and not injection.point.operator.scored_when_run:
        return Score("no_effect")

    news = first_new_finding(run, clean)
    if news is not None and news.recovered:
        news = first_new_finding(run, clean, _retries_before_the_fault(run, injection))
    if news is None:
        unchanged = answer_varies or same(harness.answer_of(run), clean.answer)
        return Score("unnoticed" if unchanged else "silent_wrong")
    # Only the harness's own diagnosis may name a layer. Picking a better finding by comparing with
    # the clean run would lend it the bench's knowledge.
    if news is not run.faults[0] or news.layer is None:
        return Score("unattributed", None, news.channel)
    right = news.layer == injection.point.layer
    return Score("localized" if right else "misblamed", news.layer, news.channel)


def _retries_before_the_fault(run: Run, injection: Injection) -> list[Diagnosis]:
    """These are the harness's own noise, even if no clean run happened to show it."""
    calls = {(call.step, call.index): call for call in run.trace}
    damaged = (calls[injection.point.step, index].started for index, _ in injection.hits)
    first_damage = min(damaged, default=math.inf)
    earlier = {key for key, call in calls.items() if (call.finished or math.inf) < first_damage}
    return [f for f in run.faults if f.recovered and (f.step, f.call) in earlier]


def first_new_finding(
    run: Run, clean: CleanRun, noise: Sequence[Diagnosis] = ()
) -> Diagnosis | None:
    """The first finding beyond the refusals and retries that the clean run has too."""
    if not clean.expected and not noise:
        return next(iter(run.faults), None)
    seen: Counter[object] = Counter()
    for finding in run.faults:
        event = event_of(finding)
        seen[event] += 1
        if seen[event] > clean.expected[event] and finding not in noise:
            return finding
    return None
