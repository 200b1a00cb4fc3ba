import subprocess
import sys

import pytest

import harness_lab as hl
from harness_lab.demos.checkout import bench
from harness_lab.testing import assert_blamed, each_point

TESTS = """
import os
from harness_lab.demos.checkout.assembly import checkout_bench
from harness_lab.testing import each_point

bench = checkout_bench(with_references="WEAKEN" not in os.environ)

@each_point(bench, modes="full", faults="corrupt", known_misses=["full-verify-always_pass"])
def test_point(point):
    point.assert_localized()

def test_baseline(assert_baseline):
    assert_baseline(bench, "baseline.json", modes="full")
"""


@each_point(bench, modes="hardened")
def test_each_point_of_the_hardened_checkout(point):
    point.assert_localized()


def test_each_point_has_every_point_of_a_sweep():
    @hl.layer("model")
    def words(text):
        yield from text.split()

    tidy = hl.layer("context", step="tidy")(lambda text: text.strip())
    own = hl.Bench(lambda text: list(words(tidy(text))), cases=["order 4711 is für Zoë"])
    points = {(item.values[0].step, item.values[0].operator) for item in each_point(own).args[1]}
    assert points == {(trial.step, trial.operator) for trial in own.sweep(modes="bare").trials}
    assert {("words", "drop_items"), ("tidy", "misdecode_text")} <= points


def test_a_failed_assertion_shows_the_diagnosis():
    assert_blamed(bench, "context", "missing")
    assert_blamed(bench, "context", "missing", mode="bare", on="guardrail")
    with pytest.raises(
        AssertionError, match=r"(?s)expected context.*Diagnosis: guardrail, by traceback"
    ):
        assert_blamed(bench, "context", "missing", mode="bare")


@pytest.mark.parametrize(("cases", "excused"), [([1], True), ([1, -1], False)])
def test_a_known_miss_does_not_excuse_a_false_alarm(cases, excused):
    step = hl.layer("tool", step="count", contract=lambda n: n > 0)(lambda n: 100 * n)
    own = hl.Bench(step, cases=cases, faults=["change_number"])
    (item,) = each_point(own, known_misses=["contract-count-change_number"]).args[1]
    with pytest.raises(AssertionError) as failure:
        item.values[0].assert_localized()
    assert isinstance(failure.value, item.marks[0].kwargs["raises"]) is excused


def test_points_and_baselines_in_a_users_project_under_xdist(tmp_path, monkeypatch):
    def run_pytest(*words):
        command = [sys.executable, "-m", "pytest", "-q", "-rf", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (tmp_path / "test_agent.py").write_text(TESTS)
    updated = run_pytest("-p", "harness_lab", "-p", "xdist", "-n", "2", "--update-baselines")
    assert "1 failed, 4 passed, 1 xfailed" in updated
    assert "test_point[full-prompt-change_number]" in updated
    monkeypatch.setenv("WEAKEN", "1")
    assert "WORSE   (full, tool, change_number)" in run_pytest(
        "-p", "harness_lab", "-k", "baseline"
    )


def test_nothing_heavy_is_imported_early():
    program = """
import sys, harness_lab, harness_lab.pytest_plugin
from harness_lab.cli.main import main
main(["--help"], standalone_mode=False)
import harness_lab.testing
heavy = {"numpy", "pandas", "matplotlib", "jinja2", "hypothesis"}
print("loaded:", sorted(heavy & set(sys.modules)))
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert output.endswith("loaded: []\n")
