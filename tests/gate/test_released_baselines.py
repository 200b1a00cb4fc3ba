"""Baselines that the first release wrote still pass, and still fail for a check that is lost."""

from dataclasses import replace

import pytest
from gate import stand_in_bench

import harness_lab as hl
from harness_lab.gate.baseline import Baseline
from harness_lab.gate.verdict import judge
from harness_lab.testing import each_point


@pytest.fixture
def gated(root):
    def against(sample, bench):
        before = Baseline.load(root / "tests/samples" / f"baseline-1-{sample}.json")
        return judge(before, bench.sweep(modes="contract"))

    return against


def test_a_stand_in_no_longer_shows_checks_an_undamaged_input_and_is_counted_apart():
    results = stand_in_bench.graph().sweep(modes="contract")
    assert results.summary_of("stand_in")["contract"]["scored"] == 1
    assert results.summary_of("stand_in")["contract"]["detected"] == 0
    assert results.summary["contract"]["scored"] == 1


def test_a_stand_ins_cell_is_rescored_while_the_others_gate(gated):
    unchanged = gated("stand-in", stand_in_bench.graph())
    assert [key.step for key in unchanged.rescored] == ["chat:history"]
    assert not unchanged.regressions and not unchanged.doubts
    weakened = gated("stand-in", stand_in_bench.graph(model_checks=[lambda reply: True]))
    assert [key.step for key in weakened.regressions] == ["chat:model"]


def test_a_stand_ins_point_that_passed_before_warns_and_one_that_did_not_fails():
    def point(operator, **options):
        bench = stand_in_bench.graph()
        bench.faults = (hl.Fault("chat:history", operator),)
        (item,) = each_point(bench, **options).args[1]
        return item.values[0]

    with pytest.warns(UserWarning, match="stand-in"), pytest.raises(pytest.xfail.Exception):
        point("drop_system_message").assert_localized()
    for missed in (point("drop_user_task"), point("drop_system_message", newer=True)):
        with pytest.raises(AssertionError, match="missed in 1/1"):
            missed.assert_localized()


def test_a_varying_answer_is_rescored_while_detection_gates(gated):
    unchanged = gated("varying", stand_in_bench.shop())
    assert [key.operator for key in unchanged.rescored] == ["change_number"]
    assert not unchanged.regressions and not unchanged.doubts
    weakened = gated("varying", stand_in_bench.shop(contract=dict | None))
    assert [key.operator for key in weakened.regressions] == ["no_output"]


@pytest.mark.parametrize("by_newer_check", [True, False])
def test_more_blame_is_excused_only_where_a_newer_check_gave_it(by_newer_check):
    step = hl.layer("tool", step="fetch")(lambda n: n)
    results = hl.Bench(step, cases=[1], faults=["no_output"]).sweep(modes="contract")

    def ending(**fields):
        return replace(results, trials=[trial._replace(**fields) for trial in results.trials])

    before = replace(Baseline.of(ending(outcome="unattributed")), scoring=1)
    now = judge(before, ending(outcome="misblamed", by_newer_check=by_newer_check))
    assert (bool(now.rescored), bool(now.regressions)) == (by_newer_check, not by_newer_check)
