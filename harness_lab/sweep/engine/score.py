"""Gives each trial its one outcome."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from harness_lab.core.records.finding import Diagnosis
from harness_lab.core.records.run import Run
from harness_lab.core.records.trace import Call, by_finish
from harness_lab.core.values.compare import same
from harness_lab.runtime.recorder import LiveCall
from harness_lab.runtime.redone import Retries
from harness_lab.sweep.engine.calibration import CleanRun, equal_snapshots, event_of
from harness_lab.sweep.engine.harness import Harness
from harness_lab.sweep.engine.recorded import ReplayedRun
from harness_lab.sweep.faults.code.reach import OUTSIDE_STEPS
from harness_lab.sweep.faults.injection import Injection

# Raise it when the same harness can get other outcomes, so that the gate asks for a new baseline.
SCORING = 3

Outcome = Literal[
    "localized",
    "misblamed",
    "unattributed",
    "silent_wrong",
    "reached_model",
    "unnoticed",
    "hung",
    "not_reached",
    "no_effect",
    "error",
]
DETECTED: tuple[Outcome, ...] = ("localized", "misblamed", "unattributed")
SCORED: tuple[Outcome, ...] = (*DETECTED, "silent_wrong", "reached_model", "unnoticed", "hung")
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

    # To differ from the recording is no alarm, and neither is a check that sees only that.
    unverified = run.unverified if isinstance(run, ReplayedRun) else ()
    news = first_new_finding(run, clean, unverified)
    if news is not None and (
        news.recovered or (news.channel == "replay" and run.faults[-1].recovered)
    ):
        news = first_new_finding(run, clean, [*unverified, *_noise_in(run, injection, clean)])
    if news is None:
        if isinstance(run, ReplayedRun):
            return Score(run.harm)
        if not answer_varies:
            unchanged = same(harness.answer_of(run), clean.answer)
        else:
            unchanged = not clean.steady or clean.steady.holds_in(run, harness.answer_of(run))
        return Score("unnoticed" if unchanged else "silent_wrong")
    # Only the harness's own diagnosis may name a layer. Picking a better finding by comparing with
    # the clean run would lend it the bench's knowledge.
    if news is not run.faults[0] or news.layer is None or injection.point.layer == OUTSIDE_STEPS:
        return Score("unattributed", None, news.channel)
    if news.layer == injection.point.layer:
        return Score("localized", news.layer, news.channel)
    return Score("misblamed", news.layer, news.channel)


def _noise_in(run: Run, injection: Injection, clean: CleanRun) -> list[Diagnosis]:
    """Retries that the fault did not cause, even if no clean run happened to show them."""
    calls = {(call.step, call.index): call for call in run.trace if isinstance(call, LiveCall)}
    hit = ((injection.point.step, index) for index, _ in injection.hits)
    damaged = [calls[place] for place in hit if place in calls]
    first_damage = min((call.started for call in damaged), default=math.inf)
    touched = {outer for call in damaged for outer in _with_callers(call)}
    retries = Retries(by_finish(calls.values()))  # type: ignore[arg-type]

    def is_chance(found: Diagnosis) -> bool:
        failed = calls.get((found.step, found.call))  # type: ignore[arg-type]
        if failed is None or failed in touched:
            return False
        if (failed.finished or math.inf) < first_damage:
            return True
        # What goes well with the same input, later or on the clean run, did not fail by that input.
        if any(retries.same_work(failed, again) for again in retries.successes_after(failed)):
            return True
        if any(
            c.succeeded and equal_snapshots(c.inputs, failed.inputs)
            for c in clean.run.trace.of_step(failed.step)
        ):
            return True
        # Sharing a layer with the culprit earns nothing, unless the culprit had to run again.
        own = run.trace.of_step(injection.point.step)
        redone = bool(own) and own[-1].started > (failed.finished or 0)
        return failed.layer == injection.point.layer and not redone

    noise: list[Diagnosis] = [f for f in run.faults if f.recovered and is_chance(f)]
    rest = [f for f in run.faults if f not in noise]
    by_luck = not any((f.step, f.call) in clean.steady_failures for f in noise)
    if by_luck and run.mode == "full" and all(f.channel == "replay" for f in rest):
        # Nothing but the retry set the replay off.
        noise += rest
    return noise


def _with_callers(call: Call | None) -> Iterator[Call]:
    while call is not None:
        yield call
        call = call.parent


def first_new_finding(
    run: Run, clean: CleanRun, noise: Sequence[Diagnosis] = ()
) -> Diagnosis | None:
    """The first finding beyond the refusals and retries that the clean run has too."""
    if not run.findings:
        return None
    if not clean.expected and not noise:
        return next(iter(run.faults), None)
    seen: Counter[object] = Counter()
    for finding in run.faults:
        event = event_of(finding)
        seen[event] += 1
        if seen[event] > clean.expected[event] and finding not in noise:
            return finding
    return None
