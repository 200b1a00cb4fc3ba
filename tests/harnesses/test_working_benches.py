import pytest

import harness_lab as hl

pytestmark = pytest.mark.parametrize("name", ["tickets", "extraction", "upvote"])


def test_hardened_meets_its_targets_on_a_seed_that_the_baseline_does_not_use(name):
    bench = hl.load_bench(name)
    results = bench.sweep(seed=101, modes="hardened")
    summary = results.summary["hardened"]
    assert bench.faults is None
    assert summary["localized"] >= 0.9 * summary["scored"] > 100
    assert (summary["false_alarms"], summary["hung"]) == (0, 0)
    wrong = {(t.step, t.operator) for t in results.trials if t.outcome == "silent_wrong"}
    assert wrong <= {("extract", "reorder_rows")}


def test_no_mode_raises_a_false_alarm(name):
    results = hl.load_bench(name).sweep(seeds=6, layers="prompt", faults="raise")
    assert [(row["clean_runs"], row["false_alarms"]) for row in results.summary.values()] == [
        (6, 0)
    ] * 4
