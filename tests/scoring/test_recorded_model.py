"""The rules of honest scoring where the model is a recording."""

import json
import shutil
import subprocess
import sys

import pytest

import harness_lab as hl
from harness_lab.adapters.containment import way_of_containing
from harness_lab.sweep.engine.score import DETECTED
from harness_lab.sweep.gate.baseline import Baseline
from harness_lab.sweep.gate.counts import is_worse
from harness_lab.sweep.gate.verdict import judge

TOOL = "tool:find_order"


@pytest.fixture(scope="module")
def shop(tmp_path_factory, request):
    """The tutorial's agent with two questions. It sends on whatever its tool returns."""
    if way_of_containing() != "namespaces":
        pytest.skip("this system forbids user namespaces")
    folder = tmp_path_factory.mktemp("shop")
    shutil.copytree(request.config.rootpath / "examples/shop", folder, dirs_exist_ok=True)
    script = folder / "agent.py"
    script.write_text(script.read_text().replace("range(12)", "range(2)"))
    command = [sys.executable, str(script)]
    watch = [sys.executable, "-m", "harness_lab", "watch", "-o", folder / "a.jsonl", "--"]
    subprocess.run([*watch, *command], check=True, capture_output=True)
    return hl.load_bench(folder / "a.jsonl", command=command)


def test_with_no_checks_a_damaged_value_that_nothing_would_notice_is_not_noticed(shop):
    trials = shop.sweep(layers="tool", faults="missing,malformed,corrupt").trials
    assert len({trial.operator for trial in trials}) > 10
    assert not [trial for trial in trials if trial.outcome in DETECTED]
    assert {t.outcome for t in trials if t.operator != "double_effect"} == {"reached_model"}


def test_a_check_on_the_damaged_value_notices_it(shop):
    checked = shop.with_checks({TOOL: {"contract": lambda sent: json.loads(sent)["total"] == 4.5}})
    assert checked.inject(TOOL, "change_number", path="$.total").trial.outcome == "localized"


def test_a_recorded_reply_that_disagrees_with_the_damage_is_no_alarm(shop):
    """A live model would have repeated the wrong total, and would not have called a lost tool."""

    @hl.checks.run_check("model")
    def repeats_the_total(run):
        return str(json.loads(run.trace.of_step(TOOL)[0].output)["total"]) in run.output

    attempt = shop.with_checks(repeats_the_total).inject(TOOL, "change_number", path="$.total")
    assert attempt.run.diagnosis.detected
    assert attempt.trial.outcome == "reached_model"
    assert shop.inject("request:tools", "drop_tool").trial.outcome == "reached_model"


def test_recorded_and_live_rates_are_never_held_against_each_other(shop):
    recorded = shop.sweep(layers="tool", faults="raise")
    live = hl.Results({k: v for k, v in recorded.options.items() if k != "recorded"})
    live.trials, live.cases, live.extras = recorded.trials, recorded.cases, recorded.extras
    assert not judge(Baseline.of(recorded), recorded).doubts
    assert "a recording" in judge(Baseline.of(live), recorded).doubts[0]


def test_to_reach_the_model_is_worse_than_no_harm_and_better_than_a_wrong_effect():
    assert is_worse("reached_model", than="unnoticed")
    assert is_worse("silent_wrong", than="reached_model")
    assert not is_worse("reached_model", than="silent_wrong")
