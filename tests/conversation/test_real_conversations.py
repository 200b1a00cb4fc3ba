import runpy

import pytest

import harness_lab as hl


@pytest.mark.parametrize(("name", "count"), [("airline", 148), ("retail", 60)])
def test_no_false_alarm(conversations, name, count):
    bench = hl.log_bench(conversations / f"{name}.jsonl")
    results = bench.sweep(modes="hardened", layers="verify", faults="raise")
    summary = results.summary_of("stand_in")["hardened"]
    assert (summary["clean_runs"], summary["false_alarms"]) == (count, 0)


def test_context_is_named_exactly_where_langchains_trimmer_does_damage(conversations, root):
    experiment = runpy.run_path(root / "experiments" / "langchain_trim.py")
    found = []
    for _, trimmer, _, is_damaged in experiment["TRIMMERS"]:
        logs = sorted(conversations.glob("*.jsonl"))
        total, damaged, named, others = experiment["compare"](logs, trimmer, is_damaged)
        assert (named, others) == (damaged, set())
        found.append((len(damaged), total))
    assert found == [(173, 208), (65, 208)]
