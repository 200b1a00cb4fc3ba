"""Baselines, checks files, journals and traces that earlier releases stored."""

import json
import shutil
from pathlib import Path

import pytest
from gate import stand_in_bench

import harness_lab as hl
from harness_lab.chat.logs.traces import as_stored, read_traces
from harness_lab.sweep.engine.score import SCORING
from harness_lab.sweep.gate.baseline import Baseline
from harness_lab.sweep.gate.verdict import judge


@pytest.mark.parametrize(
    ("sample", "bench"), [("stand-in", stand_in_bench.graph), ("varying", stand_in_bench.shop)]
)
def test_a_baseline_of_the_first_release_opens_and_asks_for_an_update(root, sample, bench):
    before = Baseline.load(root / "tests/samples" / f"baseline-1-{sample}.json")
    comparison = judge(before, bench().sweep(modes="contract"))
    assert not comparison.regressions
    assert "--update" in comparison.doubts[0]


@pytest.mark.parametrize(
    ("scoring", "contract", "code"),
    [
        (1, "int", 3),
        (99, "int", 3),
        (1, "int | None", 3),
        (None, "int | None", 3),
        (None, "int", 0),
    ],
)
def test_only_counts_of_the_same_scoring_are_compared(cli, harness, scoring, contract, code):
    cli("check", harness(), "--baseline", "b.json", "--update")
    file = Path("b.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"scoring": scoring}))
    check = "check", harness(double=contract), "--baseline", "b.json"
    result = cli(*check)
    assert result.exit_code == code
    assert ("--update" in result.output) is (code == 3)
    assert cli(*check, "--update").exit_code == 0
    assert cli(*check).exit_code == 0


def test_a_stand_in_shows_checks_no_undamaged_input_and_is_counted_apart():
    results = stand_in_bench.graph().sweep(modes="contract")
    assert results.summary_of("stand_in")["contract"]["scored"] == 1
    assert results.summary_of("stand_in")["contract"]["detected"] == 0
    assert results.summary["contract"]["scored"] == 1


def test_the_mark_of_a_derived_step_is_kept_when_its_trace_is_stored_again(root):
    run, *_ = read_traces(root / "tests/samples/traces-1-optional-keys.jsonl")
    for each in run, as_stored(run):
        derived = {call.step for call in each.trace if call.origin == "derived"}
        assert derived == {call.step for call in run.trace if call.step.startswith("request:")}
        assert derived


@hl.layer("model")
def words(text):
    yield from text.split()


@pytest.mark.parametrize("read", [list, next])
def test_a_stream_that_was_stored_unread_is_no_incident(cli, tmp_path, read):
    hl.record(hl.run(lambda text: read(words(text)) and "done", "a b"), "new.jsonl")
    row = json.loads((tmp_path / "new.jsonl").read_text())
    row["calls"][0] |= {"output": "<generator>", "raised": None}
    (tmp_path / "old.jsonl").write_text(json.dumps(row))
    result = cli("compare", "old.jsonl", "new.jsonl")
    assert result.exit_code != 1
    assert "record the good runs again" in " ".join(result.output.split())


def test_a_sweep_that_the_first_release_began_is_a_baseline_of_its_scoring(cli, root):
    shutil.copy(root / "tests/samples/journal-1.jsonl", "r.json.journal")
    sweep = ["sweep", "checkout", "--modes=contract", "--layers=tool", "--seeds=2", "--json=r.json"]
    assert "earlier release" in cli(*sweep, "--resume").output
    assert Baseline.load("r.json").scoring == 1
    assert "earlier release" not in cli(*sweep).output
    assert Baseline.load("r.json").scoring == SCORING


@pytest.mark.parametrize(("version", "layers"), [(1, ["tool", "tool"]), (2, [None, "tool"])])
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
