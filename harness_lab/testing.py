"""Assertions for pytest. See also the `assert_baseline` fixture of the plugin."""

import copy
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import pytest

from harness_lab.cli.report import tables
from harness_lab.cli.report.masking import Mask
from harness_lab.cli.report.trial_text import boundaries, verdict_table
from harness_lab.core.errors import NothingToScore, unknown_name
from harness_lab.core.values.paths import format_path
from harness_lab.sweep.bench import Bench, definition_of
from harness_lab.sweep.engine.options import Coverage, Names, modes_in, names_in
from harness_lab.sweep.engine.plan import Fault, wanted_faults
from harness_lab.sweep.engine.score import SCORED
from harness_lab.sweep.engine.single import repeat_trial
from harness_lab.sweep.engine.trial import TrialRun
from harness_lab.sweep.gate.verdict import doubts_about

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
        raise AssertionError(Mask().text(str(error))) from None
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

    def assert_localized(self) -> None:
        """Fails unless every scored trial, over all cases and seeds, names the point's layer."""
        __tracebackhide__ = True
        narrowed = copy.copy(self._bench)
        narrowed.faults = (self._fault,)
        results = narrowed.sweep(modes=[self.mode], seeds=self._seeds)
        scored = [trial for trial in results.trials if trial.outcome in SCORED]
        for case in results.cases:
            for alarm in case.false_alarms:
                message = f"false alarm on clean case {case.case}: {alarm.message}"
                raise AssertionError(Mask().text(message))
        if doubts_about(results):
            caveats = Mask().text(" ".join(tables.caveats(results)))
            raise AssertionError(caveats or "no trial was scored")
        for trial, missed in tables.misses(scored):
            explanation = _explanation(repeat_trial(definition_of(self._bench), trial), self.layer)
            raise _Missed(f"missed in {missed} trials; {explanation}")


def each_point(
    bench: Bench,
    *,
    modes: Names = "contract",
    layers: Names = None,
    faults: Names = None,
    seeds: int = 1,
    known_misses: Collection[str] = (),
) -> pytest.MarkDecorator:
    """Makes one test item for each injection point, passed as `point`.

    An item's id is `mode-step-operator`. Those in `known_misses` must fail, so that the list
    shrinks when a gap is closed.
    """
    coverage = Coverage(modes_in(modes), bench.seed, seeds, names_in(layers), names_in(faults))
    points = _points_of(bench, coverage)
    if not points:
        raise NothingToScore("the bench has no injection point to test")
    for name in known_misses:
        if name not in points:
            raise unknown_name("injection point", name, points)
    expected_miss = pytest.mark.xfail(reason="known miss", raises=_Missed, strict=True)
    # Sorted, because every xdist worker must collect the same items in the same order.
    items = [
        pytest.param(points[name], id=name, marks=[expected_miss] if name in known_misses else [])
        for name in sorted(points)
    ]
    return pytest.mark.parametrize("point", items)


def _points_of(bench: Bench, coverage: Coverage) -> dict[str, Point]:
    wanted = wanted_faults(bench.faults, coverage.faults)
    definition_of(bench).refuse_unknown_names(wanted, coverage)
    points = {}
    for seed, index in definition_of(bench).seeds_and_cases(coverage):
        prepared = definition_of(bench).prepare(wanted, coverage, seed, index)
        for planned in prepared.points:
            step, operator = planned.step, planned.operator.name
            path = None if planned.path is None else format_path(planned.path)
            fault = Fault(step, operator, call=planned.call, path=path, magnitude=planned.magnitude)
            aims = (path if planned.path else None, planned.call, planned.magnitude)
            for mode in coverage.modes:
                name = "-".join(
                    map(str, [mode.name, step, operator, *(a for a in aims if a is not None)])
                )
                points[name] = Point(
                    planned.layer, step, operator, path, mode.name, bench, fault, coverage.seeds
                )
    return points


def _explanation(attempt: TrialRun, expected: str) -> str:
    trial = attempt.trial
    opening = f"expected {expected} to be blamed, but got {trial.blamed or trial.outcome}"
    mask = Mask([attempt.clean, attempt.run])
    return mask.lines([opening, *verdict_table([attempt]), *boundaries(attempt)])
