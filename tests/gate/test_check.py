import json
from pathlib import Path

import pytest

import harness_lab as hl
from harness_lab.sweep.gate.baseline import Baseline

ALLOWS_NONE = "int | None"


@pytest.fixture
def check(cli):
    return lambda target, *more: cli(
        "check", target, "--baseline", "b.json", "--modes", "contract", *more
    )


def test_an_unchanged_harness_passes(check, harness):
    assert check(harness(), "--update").exit_code == 0
    assert check(harness()).exit_code == 0


def test_one_worse_cell_fails_although_the_total_holds(check, harness):
    check(harness(double=ALLOWS_NONE), "--update")
    target = harness(fetch=ALLOWS_NONE)
    result = check(target)
    assert result.exit_code == 1
    assert "WORSE   (contract, fetch, no_output): localized 2/2 -> 0/2" in result.output
    assert "better  (contract, double, no_output)" in result.output
    assert f"harness-lab inject {target} --step fetch" in result.output


def test_a_cell_that_disappears_fails_and_a_new_one_passes_only_with_no_miss(check, harness):
    check(harness(), "--update")
    renamed = check(harness(name="twice"))
    assert renamed.exit_code == 1
    assert "(contract, double, no_output): disappeared" in renamed.output
    grown = check(harness(faults=["no_output", "change_number"]))
    assert check(harness(faults=["no_output", "retype"])).exit_code == 0
    assert grown.exit_code == 3
    assert "new     (contract, fetch, change_number)" in grown.output


def test_more_false_alarms_fail(check, harness):
    check(harness(), "--update")
    result = check(harness(double="lambda n: n == 1"))
    assert result.exit_code == 1
    assert "contract: false alarms rose from 0/2 to 1/2" in result.output


def test_trials_that_end_in_error_are_inconclusive_and_never_become_a_baseline(check, harness):
    check(harness(fetch=ALLOWS_NONE), "--update")
    written = Path("b.json").read_bytes()
    exits = harness(fetch=ALLOWS_NONE, body="if n is None: sys.exit(1)")
    assert check(exits).exit_code == 3
    assert check(exits, "--update").exit_code == 3
    assert Path("b.json").read_bytes() == written


def test_the_seeds_of_the_baseline_are_repeated(check, harness):
    check(harness(), "--update", "--seeds", 3, "--seed", 5)
    check(harness(), "--json", "now.json")
    assert {trial.seed for trial in hl.Results.load("now.json").trials} == {5, 6, 7}


def catches(share):
    """A contract that notices damage only some of the time, which no clean run can show."""
    return f"lambda n, rng=random.Random(0): n is not None or rng.random() > {share}"


def test_noise_that_shows_only_under_faults_is_found_before_failing(check, harness):
    check(harness(cases=200), "--update")
    result = check(harness(cases=200, double=catches(0.5)))
    assert result.exit_code == 1
    assert "noisy harness" in result.output


def test_a_noisy_harness_passes_a_small_dip_and_needs_enough_cases(check, harness):
    check(harness(cases=40), "--update", "--noisy")
    misses_two = "lambda n, calls=iter(range(9**9)): n is not None or next(calls) < 2"
    dip = check(harness(cases=40, double=misses_two))
    assert (dip.exit_code, "dip " in dip.output) == (0, True)
    assert check(harness(cases=40, double=misses_two), "--no-noisy").exit_code == 1
    assert check(harness(cases=40, double=ALLOWS_NONE)).exit_code == 1
    assert "cannot pass" in check(harness(cases=4), "--update").output
    few = check(harness(cases=4))
    assert (few.exit_code, "cases or more, not 4" in few.output) == (3, True)


def test_a_results_file_serves_as_a_baseline(cli, check, harness):
    cli("sweep", harness(), "--modes", "contract", "--json", "b.json")
    assert check(harness()).exit_code == 0
    assert check(harness(double=ALLOWS_NONE)).exit_code == 1


@pytest.mark.parametrize(
    ("change", "complaint"),
    [({"format": 4}, "newer"), ({"cells": []}, "no cells"), ({"cells": [{}]}, "lacks the key")],
)
def test_a_bad_baseline_is_refused_and_kept(check, harness, change, complaint):
    check(harness(), "--update")
    text = json.dumps(json.loads(Path("b.json").read_text()) | change)
    Path("b.json").write_text(text)
    for more in ([], ["--update"]):
        result = check(harness(), *more)
        assert (result.exit_code, complaint in result.stderr) == (2, True)
    assert Path("b.json").read_text() == text


def test_files_of_format_1_open_whole(root):
    results = hl.Results.load(root / "tests/samples/results-1.json")
    stored = json.loads((root / "tests/samples/results-1.json").read_text())
    assert (results.summary, results.summary_transient) == (
        stored["summary"],
        stored["summary_transient"],
    )
    assert Baseline.load(root / "tests/samples/baseline-1.json") == Baseline.of(results)
