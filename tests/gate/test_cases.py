import itertools
import json
from dataclasses import replace
from pathlib import Path

import pytest

import harness_lab as hl
from harness_lab.cli.report.gate_text import gate_report
from harness_lab.sweep.gate.baseline import Baseline
from harness_lab.sweep.gate.verdict import judge


def bench_of(cases, answer=lambda n: n, contract=int, faults=("no_output",)):
    fetch = hl.layer("tool", step="fetch", contract=contract)(lambda case: 1)
    return hl.Bench(lambda case: fetch(case) and answer(case), cases=cases, faults=faults)


def swept(bench, **options):
    return bench.sweep(modes="contract", **options)


def gated(old, new, **stored):
    return judge(replace(Baseline.of(swept(old)), **stored), swept(new))


@pytest.mark.parametrize(
    ("cases", "gone"), [([1], 2), ([1, 2, 9], 1), ([1, 1, 1], 2), ([3, 1, 2], 0), ([0, 1, 2, 3], 0)]
)
def test_cases_that_are_gone_or_replaced_fail(cases, gone):
    found = gated(bench_of([1, 2, 3]), bench_of(cases)).regressions
    assert [line[0] for line in found.values()] == ([str(gone)] if gone else [])


def test_a_baseline_without_digests_still_counts_its_cases():
    assert list(gated(bench_of([1, 2]), bench_of([1]), cases=()).regressions) == ["cases"]


def test_a_case_in_another_folder_is_the_same_case():
    assert not gated(bench_of(["/a/b/in.txt"]), bench_of(["/c/in.txt"])).regressions


def test_a_step_that_fewer_cases_reach_fails():
    fetch = hl.layer("tool", step="fetch", contract=int)(lambda n: n)
    old = hl.Bench(fetch, cases=[1, 2], faults=["no_output"])
    new = hl.Bench(lambda n: n if n > 1 else fetch(n), cases=[1, 2], faults=["no_output"])
    assert "scored in 1 cases, and in 2 before" in str(gated(old, new).regressions)


def test_gone_cases_reach_every_output(cli, harness):
    cli("check", harness(cases=3), "--baseline", "b.json", "--update")
    files = ["--junit", "j.xml", "--markdown", "m.md", "--html", "h.html"]
    assert cli("check", harness(), "--baseline", "b.json", *files).exit_code == 1
    assert all("3 cases are gone" in Path(name).read_text() for name in files[1::2])


def test_failing_every_clean_run_is_a_failure_in_words_and_code(cli, harness):
    cli("check", harness(), "--baseline", "b.json", "--update")
    result = cli("check", harness(body="raise OSError"), "--baseline", "b.json")
    assert (result.exit_code, "FAILED" in result.output) == (1, True)


def test_other_answers_are_mentioned_but_neither_stored_nor_failed(tmp_path):
    Baseline.of(swept(bench_of(["ask"], lambda _: "plain reply"))).save(file := tmp_path / "b")
    assert "plain reply" not in file.read_text()
    results = swept(bench_of(["ask"], lambda _: "other reply"))
    before = Baseline.load(file)
    verdict, *_, note = gate_report(judge(before, results), results, before)
    assert "harness-lab compare" in note
    assert verdict.startswith("OK")


def test_answers_that_vary_are_not_mentioned():
    count = itertools.count()
    bench = bench_of([1, 2], lambda _: next(count))
    assert gated(bench, bench).answers is None


@pytest.mark.parametrize(
    ("steps", "missed", "in_doubt"), [(1, 1, False), (1, 3, True), (30, 2, True)]
)
def test_thin_cells_of_a_noisy_harness_are_in_doubt_if_they_fall_far_or_together(
    steps, missed, in_doubt
):
    rare = hl.layer("tool", step="rare", contract=int)(lambda n: n)
    results = swept(hl.Bench(lambda n: n > 4 or rare(n), cases=range(70), faults=["no_output"]))

    def missing(cases):
        trials = [
            t._replace(operator=f"op{n}", outcome="unnoticed" if t.case < cases else t.outcome)
            for t in results.trials
            for n in range(steps)
        ]
        return replace(results, trials=trials)

    found = judge(Baseline.of(missing(0), noisy=True), missing(missed))
    assert (len(found.dips), found.regressions) == (steps, {})
    assert ("(contract, rare) is worse" in str(found.doubts)) is in_doubt


def test_format_2_opens_whole_and_its_digests_still_match(root, tmp_path):
    sample = root / "tests/samples/baseline-2.json"
    Baseline.load(sample).save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(sample.read_text())
    now = Baseline.of(swept(bench_of([1, {"ask": ["é", 2.5]}])))
    assert now.cases == Baseline.load(sample).cases
