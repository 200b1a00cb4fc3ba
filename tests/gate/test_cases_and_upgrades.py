import itertools
import json
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

import harness_lab as hl
from harness_lab.errors import NothingToScore
from harness_lab.faults import catalogue
from harness_lab.gate.baseline import Baseline, Cell, Counts
from harness_lab.gate.verdict import judge
from harness_lab.records import additions
from harness_lab.records.step import Step
from harness_lab.report.gate_text import gate_report
from harness_lab.testing import each_point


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


def retrying_bench(contract):
    calls = itertools.count()

    @hl.layer("tool")
    def flaky():
        if next(calls) % 4 == 0:
            raise ConnectionError

    def answer(n):
        try:
            flaky()
        except ConnectionError:
            flaky()
        return n

    return bench_of([1, 2], answer, contract, [hl.Fault("fetch", "no_output")])


def test_only_cells_that_a_correction_can_move_are_rescored():
    checked, unchecked = retrying_bench(int), retrying_bench(int | None)
    older = gated(checked, unchecked, scoring=1)
    assert (len(older.rescored), older.regressions) == (1, {})
    assert gated(checked, unchecked).regressions
    assert gated(bench_of([1]), bench_of([1], contract=int | None), scoring=1).regressions


def test_thin_cells_of_a_noisy_harness_raise_a_doubt_only_together():
    def verdict(faults):
        unchecked = hl.layer("tool", step="rare")(lambda n: {"v": n, "note": "some text"})
        results = swept(hl.Bench(lambda n: n > 2 or unchecked(n), cases=range(70), faults=faults))
        now = Baseline.of(results, noisy=True)
        perfect = Cell(Counts(3, 3, 3, 0, 0, 0), Counter({Counts(1, 1, 1, 0, 0, 0): 3}))
        return judge(replace(now, cells=dict.fromkeys(now.cells, perfect)), results)

    one, many = verdict(["no_output"]), verdict(["missing", "malformed"])
    assert (len(one.dips), one.doubts, one.regressions) == (1, [], {})
    assert "(contract, rare) is worse" in many.doubts[0]


def ids(mark):
    return [item.id for item in mark.args[1]]


@pytest.fixture
def later_operator(monkeypatch):
    operator = replace(catalogue.operator_named("no_output"), name="later")
    monkeypatch.setitem(catalogue._BUILT_IN, "later", operator)


@pytest.mark.usefixtures("later_operator")
def test_a_later_operator_joins_sweeps_but_not_each_point():
    bench = bench_of([1], faults=None)
    assert "later" in {trial.operator for trial in swept(bench).trials}
    for options in ({}, {"faults": "missing"}):
        assert "contract-fetch-later" not in ids(each_point(bench, **options))
    for options in ({"faults": "later"}, {"newer": True}):
        assert "contract-fetch-later" in ids(each_point(bench, **options))


@pytest.mark.usefixtures("later_operator")
def test_a_users_operator_wins_over_a_later_built_in():
    hl.operator("corrupt", name="later")(lambda part: part + 1)
    bench = bench_of([1], faults=None)
    assert [t.fault for t in swept(bench).trials if t.operator == "later"] == ["corrupt"]
    assert "contract-fetch-later" in ids(each_point(bench))


def test_a_newer_step_joins_sweeps_but_not_each_point(monkeypatch):
    bench = bench_of([1], faults=["no_output"])
    monkeypatch.setattr(Step, "newer", property(lambda _: True, lambda *_: None))
    assert swept(bench).trials
    assert ids(each_point(bench, newer=True)) == ["contract-fetch-no_output"]
    with pytest.raises(NothingToScore):
        each_point(bench)


def test_a_known_miss_that_only_a_newer_check_closes_is_a_warning(monkeypatch):
    def later_check(output):
        return output is not None

    bench = bench_of([1], contract=later_check)
    (item,) = each_point(bench, known_misses=["contract-fetch-no_output"]).args[1]
    item.values[0].assert_localized()
    monkeypatch.setattr(additions, "NEWER_CHECKS", {"later_check"})
    with pytest.warns(UserWarning, match="known miss"), pytest.raises(pytest.xfail.Exception):
        item.values[0].assert_localized()


def test_format_2_opens_whole_and_its_digests_still_match(root, tmp_path):
    sample = root / "tests/samples/baseline-2.json"
    Baseline.load(sample).save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(sample.read_text())
    now = Baseline.of(swept(bench_of([1, {"ask": ["é", 2.5]}])))
    assert now.cases == Baseline.load(sample).cases


def test_an_alarm_for_a_lost_item_is_rescored_only_against_the_older_scoring():
    def looping(bad):
        @hl.layer("tool", contract=int)
        def item(n):
            return n // (n != bad)

        def entry(first):
            for n in (first, first + 1):
                with suppress(ZeroDivisionError):
                    item(n)

        return hl.Bench(entry, cases=[10, 20], faults=["no_output"])

    older = gated(looping(None), looping(10), scoring=1)
    assert (list(older.rescored), older.regressions) == (["contract"], {})
    assert list(gated(looping(None), looping(10)).regressions) == ["contract"]
