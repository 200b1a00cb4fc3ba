"""Findings as data, their ranking, and runs that report without enforcing."""

import inspect
import time
from dataclasses import replace

import pytest

import harness_lab as hl
from harness_lab.checks.checkset import CheckSet
from harness_lab.core.records.finding import Objection
from harness_lab.runtime.modes import MODES
from harness_lab.runtime.running import execute


def reported(entry, case, checks=None):
    return execute(entry, case, replace(MODES["contract"], enforces=False), CheckSet.of(checks))


def positive(row):
    return row["n"] > 0 or Objection("too low", path=("n",), expected="> 0", actual=str(row["n"]))


def small(row):
    return row["n"] < 100 or Objection("rare", path=("n",), severity="unusual")


@hl.layer("tool", contract=[small, positive])
def count(n):
    return {"n": n}


@hl.layer("context")
def share(row):
    return 1 / row["n"]


def line_of(function, offset=0):
    return f"{__file__}:{inspect.getsourcelines(function)[1] + offset}"


def test_a_failed_check_is_data():
    run = hl.run(count, -1)
    (found,) = run.findings
    assert isinstance(run, hl.Run) and isinstance(found, hl.Finding)
    assert (found.rule, found.field, found.expected, found.actual) == (
        "positive",
        "$.n",
        "> 0",
        "-1",
    )
    assert (found.severity, found.source) == ("fault", line_of(count))


def test_a_finding_still_serves_as_a_diagnosis():
    run = hl.run(count, -1)
    assert isinstance(run.findings[0], hl.Diagnosis)
    assert run.findings[0] == run.diagnosis == hl.Diagnosis(**run.diagnosis.to_dict())
    assert run.findings[0].to_dict().items() > run.diagnosis.to_dict().items()


def test_a_plain_reason_is_not_searched_for_a_field():
    run = hl.run(count, 1, checks={"count": {"contract": lambda row: "at $.n: wrong"}})
    assert (run.findings[0].layer, run.findings[0].field) == ("tool", None)


def test_a_crash_points_at_the_line_that_raised():
    (found,) = hl.run(share, {"n": 0}).findings
    assert (found.rule, found.actual) == ("crash", "ZeroDivisionError")
    assert found.source == line_of(share, 2)


@pytest.mark.parametrize("mode", ["contract", "hardened"])
def test_what_is_unusual_is_only_listed(mode):
    run = hl.run(count, 500, mode=mode)
    assert (run.error, run.output, run.diagnosis) == (None, {"n": 500}, hl.Diagnosis(False))
    assert [(f.severity, f.detected, f.layer) for f in run.findings] == [("unusual", False, "tool")]


def test_what_is_unusual_hides_no_fault_and_ranks_last():
    run = hl.run(count, 500, checks={"count": {"contract": lambda row: False}})
    assert isinstance(run.error, hl.Violation)
    assert [f.severity for f in run.findings] == ["fault", "unusual"]


@pytest.mark.parametrize("of_run", [False, True])
def test_a_sweep_counts_nothing_unusual_as_an_alarm_or_a_detection(of_run):
    @hl.layer("tool")
    def fetch(n):
        return {"n": n}

    def outcomes(checks):
        results = hl.Bench(fetch, cases=[3], checks=checks).sweep(modes=["contract"])
        return [(trial.operator, trial.outcome) for trial in results.trials]

    def odd(_):
        return Objection("odd", severity="unusual")

    plain = outcomes(None)
    assert "silent_wrong" in dict(plain).values()
    assert outcomes(odd if of_run else {"fetch": {"contract": odd}}) == plain


def test_without_enforcing_the_run_goes_on_and_the_cause_comes_first():
    run = reported(lambda _: [count(-1), share(count(0))], None)
    assert isinstance(run.error, ZeroDivisionError)
    assert [(f.step, f.call) for f in run.findings] == [("count", 0), ("count", 1), ("share", 0)]


def test_without_enforcing_a_late_step_is_waited_for():
    late = hl.layer("tool", step="late", timeout=0.001)(lambda _: time.sleep(0.01) or "done")
    run = reported(late, None)
    assert (run.output, run.diagnosis.channel) == ("done", "timeout")


def test_a_fault_that_stays_in_the_history_is_listed_once():
    trim = hl.layer("context", step="trim", contract=positive)(lambda n: {"n": n})
    run = reported(lambda values: list(map(trim, values)), [1, 0, 0, 0, 1, 0])
    assert [(f.call, f.repeats) for f in run.findings] == [(1, 2), (5, 0)]
