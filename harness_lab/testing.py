"""Assertions for pytest. See also the `assert_baseline` fixture of the plugin."""

import copy
import sys
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn

import pytest

from harness_lab.bench import Bench, definition_of
from harness_lab.checks.checkset import CheckSet
from harness_lab.engine.cost import CAPPED
from harness_lab.engine.options import Coverage, Names, modes_in, names_in
from harness_lab.engine.plan import Fault, wanted_faults
from harness_lab.engine.results import Trial
from harness_lab.engine.score import SCORED
from harness_lab.engine.single import repeat_trial
from harness_lab.engine.trial import TrialRun
from harness_lab.errors import NothingToScore, unknown_name
from harness_lab.faults.catalogue import is_newer
from harness_lab.faults.injection import InjectionPoint
from harness_lab.faults.model import Operator
from harness_lab.gate.rescoring import is_newer_alarm
from harness_lab.records import additions
from harness_lab.records.run import Run
from harness_lab.records.step import Step
from harness_lab.report import tables
from harness_lab.report.terminal import safe_line
from harness_lab.report.trial_text import boundaries, verdict_table
from harness_lab.report.warning import warn
from harness_lab.runtime.recorder import steps_in
from harness_lab.values.paths import format_path

__all__ = ["assert_blamed", "each_point"]


class _Missed(AssertionError):
    """The only failure that `known_misses` excuses. A false alarm or a lost trial is not one."""


def assert_blamed(
    bench: Bench,
    step: str,
    fault: str,
    *,
    on: str | None = None,
    mode: str = "contract",
    **aim: Any,
) -> None:
    """Injects `fault` into `step`, and fails unless the harness blames the layer `on`.

    By default that is the step's own layer. `aim` takes the keywords of `Bench.inject`.
    """
    __tracebackhide__ = True
    try:
        attempt = bench.inject(step, fault, mode=mode, **aim)
    except NothingToScore as error:
        raise AssertionError(str(error)) from None
    if attempt.trial.blamed != (on or attempt.trial.layer):
        raise _Missed(_explanation(attempt, on or attempt.trial.layer))


@dataclass(frozen=True)
class Point:
    """One injection point of a bench, in one mode."""

    layer: str
    step: str
    operator: str
    path: str | None
    mode: str
    _bench: Bench = field(repr=False)
    _fault: Fault = field(repr=False)
    _seeds: int = field(repr=False)
    _known_miss: bool = field(default=False, repr=False)
    # Whether a failure that only an upgrade caused is a warning.
    _lenient: bool = field(default=False, repr=False)
    # Whether it is in a stand-in step that the first release held against its own input.
    _passes_on: bool = field(default=False, repr=False)

    def assert_localized(self) -> None:
        """Fails unless every scored trial, over all cases and seeds, names the point's layer."""
        __tracebackhide__ = True
        narrowed = copy.copy(self._bench)
        narrowed.faults = (self._fault,)
        results = narrowed.sweep(modes=[self.mode], seeds=self._seeds)
        scored = [trial for trial in results.trials if trial.outcome in SCORED]
        newer_alarm = None
        for case in results.cases:
            for alarm in case.false_alarms:
                message = f"false alarm on clean case {case.case}: {alarm.message}"
                if not (self._lenient and is_newer_alarm(alarm, case)):
                    raise AssertionError(message)
                newer_alarm = f"{message}; 0.1.0 let it pass, and the case is not tested"
        has_errors = any(trial.outcome == "error" for trial in results.trials)
        if has_errors or not (scored or newer_alarm):
            raise AssertionError(" ".join(tables.caveats(results)) or "no trial was scored")
        for trial, missed in tables.misses(scored):
            if self._lenient and not self._known_miss:
                self._excuse_if_it_passed_before(narrowed, scored)
            explanation = _explanation(repeat_trial(definition_of(self._bench), trial), self.layer)
            raise _Missed(f"missed in {missed} trials; {explanation}")
        if newer_alarm:
            _excuse(newer_alarm)
        bench = definition_of(self._bench)
        if self._known_miss and any(_needs_newer_check(repeat_trial(bench, t)) for t in scored):
            _excuse(
                f"a newer check or scoring closes the known miss of {self.operator} in "
                f"{self.step}; take it off known_misses"
            )

    def _excuse_if_it_passed_before(self, bench: Bench, scored: list[Trial]) -> None:
        """Scores it as the first release did, so that a check which is lost still fails."""
        if any(trial.channel == CAPPED for trial in scored):
            reason = "a trial ends at its cap on live calls"
        elif self._passes_on:
            reason = "no check sees the undamaged input of a stand-in step"
        else:
            return
        as_before = bench.with_checks(CheckSet(edits=(partial(replace, passes_on=False),)))
        again = as_before.sweep(modes=[self.mode], seeds=self._seeds, max_trial_calls=sys.maxsize)
        if {trial.outcome for trial in again.trials if trial.outcome in SCORED} == {"localized"}:
            _excuse(
                f"{self.operator} in {self.step} is missed, now that {reason}; "
                "add it to known_misses"
            )


def _excuse(reason: str) -> NoReturn:
    """For a test that an upgrade alone would have failed."""
    warn(reason)
    pytest.xfail(reason)


def each_point(
    bench: Bench,
    *,
    modes: Names = "contract",
    layers: Names = None,
    faults: Names = None,
    seeds: int = 1,
    known_misses: Collection[str] = (),
    newer: bool = False,
) -> pytest.MarkDecorator:
    """Makes one test item for each injection point, passed as `point`.

    An item's id is `mode-step-operator`. Those in `known_misses` must fail, so that the list
    shrinks when a gap is closed. Operators and steps that later releases added are left out,
    unless they are asked for by name or `newer` is true. Without `newer`, a miss or a false
    alarm that only the stricter scoring since 0.1.0 causes is a warning.
    """
    coverage = Coverage(modes_in(modes), bench.seed, seeds, names_in(layers), names_in(faults))
    points = _points_of(bench, coverage, newer, known_misses)
    if not points:
        raise NothingToScore("the bench has no injection point to test")
    for name in known_misses:
        if name not in points:
            raise unknown_name("injection point", name, points)
        points[name] = replace(points[name], _known_miss=True)
    expected_miss = pytest.mark.xfail(reason="known miss", raises=_Missed, strict=True)
    # Sorted, because every xdist worker must collect the same items in the same order.
    items = [
        pytest.param(points[name], id=name, marks=[expected_miss] if name in known_misses else [])
        for name in sorted(points)
    ]
    return pytest.mark.parametrize("point", items)


def _points_of(
    bench: Bench, coverage: Coverage, newer: bool, listed: Collection[str]
) -> dict[str, Point]:
    wanted = wanted_faults(bench.faults, coverage.faults)
    definition_of(bench).refuse_unknown_names(wanted, coverage)
    points = {}
    for seed, index in definition_of(bench).seeds_and_cases(coverage):
        prepared = definition_of(bench).prepare(wanted, coverage, seed, index)
        steps = steps_in(prepared.calibration.trace)
        streams = {call.step for call in prepared.calibration.trace if call.stream}
        for planned in prepared.points:
            site = steps.get(planned.step)
            is_wanted = newer or not _came_unasked(planned, site, wanted, planned.step in streams)
            step, operator = planned.step, planned.operator.name
            path = None if planned.path is None else format_path(planned.path)
            fault = Fault(step, operator, call=planned.call, path=path, magnitude=planned.magnitude)
            aims = (path if planned.path else None, planned.call, planned.magnitude)
            for mode in coverage.modes:
                name = "-".join(
                    map(str, [mode.name, step, operator, *(a for a in aims if a is not None)])
                )
                if is_wanted or name in listed:
                    points[name] = Point(
                        planned.layer,
                        step,
                        operator,
                        path,
                        mode.name,
                        bench,
                        fault,
                        coverage.seeds,
                        _lenient=not newer,
                        _passes_on=site is not None and site.passes_on,
                    )
    return points


def _came_unasked(
    point: InjectionPoint, step: Step | None, wanted: tuple[Fault, ...], is_stream: bool
) -> bool:
    """Whether an upgrade alone brought this point."""
    operator = point.operator
    if is_newer(operator) or (is_stream and _needs_items(operator)):
        return all(fault.operator != operator.name for fault in wanted)
    return _is_newer(step) and all(fault.step != point.step for fault in wanted)


def _needs_items(operator: Operator) -> bool:
    """The first release could not see into a stream. A user's operator is never left out."""
    looks_inside = operator.name in additions.FIRST_OPERATORS - {"no_output", "retype"}
    return looks_inside and operator.fault != "crash"


def _is_newer(step: Step | None) -> bool:
    return step is not None and step.newer


def _needs_newer_check(attempt: TrialRun) -> bool:
    """Whether the trial's layer would go unnamed without what an upgrade brought."""
    if attempt.run is None:
        return False
    steps = steps_in(attempt.run.trace)
    older = [
        finding
        for finding in attempt.run.faults
        if additions.NEWER_CHECKS.isdisjoint({finding.rule, finding.check})
        and not _is_newer(steps.get(finding.step or ""))
    ]
    return not older or older[0].layer != attempt.trial.layer or _was_outranked(attempt.run)


def _was_outranked(run: Run) -> bool:
    """The first release called a lost item recovered, and named any other trouble before it."""
    first, *others = run.faults
    calls = run.trace.of_step(first.step or "")[first.call or 0 :]
    is_lost_item = calls and calls[0].failure and any(call.succeeded for call in calls)
    layers = {f.layer for f in others} | {call.layer for call in run.trace if call.failure}
    return bool(is_lost_item and (layers - {first.layer} or run.error))


def _explanation(attempt: TrialRun, expected: str) -> str:
    trial = attempt.trial
    opening = f"expected {expected} to be blamed, but got {trial.blamed or trial.outcome}"
    return "\n".join(map(safe_line, [opening, *verdict_table([attempt]), *boundaries(attempt)]))
