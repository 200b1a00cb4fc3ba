"""Tests, checks files, journals and traces of the first release meet today's stricter scoring."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace

import pytest

import harness_lab as hl
from harness_lab.gate.baseline import Baseline
from harness_lab.gate.verdict import judge
from harness_lab.report.gate_text import gate_report
from harness_lab.testing import each_point


def looping(bad, goes_on=True):
    @hl.layer("tool", contract=int)
    def item(n):
        return n // (n != bad)

    def entry(items):
        for n in items:
            with suppress(ZeroDivisionError):
                item(n)

    return hl.Bench(entry, cases=[[1, 2] if goes_on else [1]], faults=["no_output"])


def point_of(bench, **options):
    (item,) = each_point(bench, **options).args[1]
    return item.values[0]


def test_a_mode_that_lost_items_leave_unscored_passes_and_says_so():
    def gated(bench, modes="bare,contract", scoring=1):
        before = replace(Baseline.of(looping(None).sweep(modes=modes)), scoring=scoring)
        results = bench.sweep(modes=modes)
        return gate_report(judge(before, results), results, before)[0]

    assert gated(looping(1)) == "OK: no cell is worse than the baseline; not gated: contract"
    assert gated(looping(1), modes="contract").startswith("INCONCLUSIVE")
    assert gated(looping(1), scoring=2).startswith("FAILED")
    assert gated(looping(1, goes_on=False)).startswith("FAILED")


def test_a_point_whose_clean_run_loses_an_item_warns():
    with pytest.warns(UserWarning, match="false alarm"), pytest.raises(pytest.xfail.Exception):
        point_of(looping(1)).assert_localized()
    with pytest.raises(AssertionError, match="false alarm"):
        point_of(looping(1), newer=True).assert_localized()


@pytest.mark.parametrize("contract", [int, None])
def test_a_point_that_meets_the_cap_warns_only_if_it_passes_without(contract):
    ask = hl.layer("model", step="ask", costly=True, contract=contract)(lambda attempt: 1)

    def entry(_):
        for attempt in range(12):
            with suppress(Exception):
                return ask(attempt) + 1
        return None

    point = point_of(hl.Bench(entry, cases=[0], faults=["no_output"]))
    if contract:
        with pytest.warns(UserWarning, match="cap"), pytest.raises(pytest.xfail.Exception):
            point.assert_localized()
    else:
        with pytest.raises(AssertionError, match="missed in 1/1"):
            point.assert_localized()


@hl.layer("model")
def words(text):
    yield from text.split()


def test_faults_inside_a_stream_join_each_point_only_when_asked_for():
    def operators(**options):
        bench = hl.Bench(lambda text: list(words(text)), cases=["a b c"])
        return {item.values[0].operator for item in each_point(bench, **options).args[1]}

    assert operators() == {"raise", "no_output", "retype"}
    assert "drop_items" in operators(newer=True) & operators(faults="drop_items")


@pytest.mark.parametrize("read", [list, next])
def test_a_stream_that_was_stored_unread_is_no_incident(cli, tmp_path, read):
    hl.record(hl.run(lambda text: read(words(text)) and "done", "a b"), "new.jsonl")
    row = json.loads((tmp_path / "new.jsonl").read_text())
    row["calls"][0] |= {"output": "<generator>", "raised": None}
    (tmp_path / "old.jsonl").write_text(json.dumps(row))
    result = cli("compare", "old.jsonl", "new.jsonl")
    assert result.exit_code != 1
    assert "Record the good runs again" in " ".join(result.output.split())


def test_a_sweep_that_the_first_release_began_is_a_baseline_of_its_scoring(cli, root):
    shutil.copy(root / "tests/samples/journal-1.jsonl", "r.json.journal")
    sweep = ["sweep", "checkout", "--modes=contract", "--layers=tool", "--seeds=2", "--json=r.json"]
    assert "earlier release" in cli(*sweep, "--resume").output
    assert Baseline.load("r.json").scoring == 1
    assert "earlier release" not in cli(*sweep).output
    assert Baseline.load("r.json").scoring == 2


@pytest.mark.parametrize(("version", "layers"), [(1, ["tool", "model"]), (2, [None, "tool"])])
def test_a_checks_file_is_applied_as_its_format_was(tmp_path, version, layers):
    def call(name, value):
        arguments = json.dumps({"value": value})
        made = {"id": name, "function": {"name": name, "arguments": arguments}}
        return {"role": "assistant", "tool_calls": [made]}

    def blamed(*exchanges):
        messages = [{"role": "user", "content": "Go"}]
        for name, value, result in exchanges:
            messages += [
                call(name, value),
                {"role": "tool", "tool_call_id": name, "content": result},
            ]
        (tmp_path / "log.json").write_text(json.dumps({"messages": messages}))
        bench = hl.log_bench(tmp_path / "log.json")
        return hl.run(bench.entry, bench.cases[0], checks=file).diagnosis.layer

    value, digits = "input[0].function.arguments.value", {"pattern": r"^\d+$"}
    find = [{"rule": "shape", "schema": {"type": ["integer", "string"], **digits}}]
    find += [{"rule": "shape", "blames": "model", "at": value, "schema": digits}]
    add = [{"rule": "computes", "at": "output", "source": value}]
    steps = {"tool:find": {"rules": find}, "tool:add": {"rules": add}}
    (file := tmp_path / "checks.json").write_text(json.dumps({"format": version, "steps": steps}))
    turned_down = blamed(("find", "1234", "Nothing under 1234"))
    after_bad_input = blamed(("find", "12x", "7"), ("add", "1 + 1", "3"))
    assert [turned_down, after_bad_input] == layers


def test_a_known_miss_that_a_lost_item_closes_warns():
    item = hl.layer("tool", step="item", contract=int)(lambda n: n)
    total = hl.layer("context", step="total", contract=lambda n: n == 3)(lambda ns: sum(ns))

    def entry(items):
        kept = []
        for n in items:
            with suppress(hl.Violation):
                kept.append(item(n))
        return total(kept)

    bench = hl.Bench(entry, cases=[[1, 2]], faults=[hl.Fault("item", "no_output", call=0)])
    point = point_of(bench, known_misses=["contract-item-no_output-0"])
    with pytest.warns(UserWarning, match="known miss"), pytest.raises(pytest.xfail.Exception):
        point.assert_localized()
