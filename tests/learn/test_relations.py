"""Each general relation, by itself, names a bug in the harnesses of experiments/bugs."""

import json
import runpy
from pathlib import Path

import pytest

from harness_lab.checks.rules.call_view import CallView
from harness_lab.checks.rules.kinds.offers import Offers
from harness_lab.core.records.trace import Call
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.runtime.modes import MODES
from harness_lab.sweep.bench import clean_runs

BUGS = Path(__file__).parents[2] / "experiments" / "bugs"
NAMED_BY = {
    "window_drops_iban": "survives",
    "shared_default": "sourced",
    "cut_before_sort": "ranks",
    "sorted_as_text": "ordered",
    "score_scale": "follows",
    "german_judge": "follows",
    "dispatched_twice": "once",
    "results_not_stored": "stock",
    "user_turn_twice": "stock",
    "split_characters": "stock",
}


@pytest.mark.parametrize(("name", "kind"), NAMED_BY.items())
def test_the_kind_names_the_bug_and_passes_its_repair(cli, tmp_path, monkeypatch, name, kind):
    harness, file = str(BUGS / f"{name}.py"), tmp_path / "checks.json"
    monkeypatch.setenv("BUG", "0")
    cli("learn", f"{harness}:bench", "-o", str(file), "--seeds", "24")
    document = json.loads(file.read_text())
    for entry in document["steps"].values():
        entry["rules"] = [rule for rule in entry.get("rules", ()) if rule["rule"] == kind]
    file.write_text(json.dumps(document))

    def blamed(bug):
        monkeypatch.setenv("BUG", bug)
        module = runpy.run_path(harness)
        runs = clean_runs(module["bench"].with_checks(file), MODES["contract"], seed=100, seeds=12)
        return {run.diagnosis.layer for run in runs} - {None}, module["CULPRIT"]

    assert blamed("0")[0] == set()
    layers, culprit = blamed("1")
    assert layers == culprit


def test_a_misspelt_stock_check_is_refused(cli, tmp_path):
    file = tmp_path / "checks.json"
    rules = [{"rule": "stock", "check": "no_lop"}]
    file.write_text(json.dumps({"format": 1, "steps": {"model": {"rules": rules}}}))
    result = cli("diagnose", f"{BUGS / 'user_turn_twice.py'}:bench", "--checks", str(file))
    assert result.exit_code == 2
    assert "no_loop" in result.output


def test_a_tool_that_is_no_longer_offered_is_missed_only_under_the_same_instructions():
    def view_of(instructions, *names):
        trace = []
        for at, output in enumerate([instructions, {name: {} for name in names}]):
            call = Call("prompt", f"part {at}", 0, Snapshot(((), {})), 2 * at)
            call.result, call.finished, call.stand_in = Snapshot(output), 2 * at + 1, True
            trace.append(call)
        return CallView(trace[-1], trace)

    (rule,) = Offers.propose([view_of("Refund orders.", "find", "refund")] * 10)
    assert "'refund' is not offered" in rule.judge(view_of("Refund orders.", "find"))
    assert rule.judge(view_of("Refund orders.", "find", "refund", "track")) is True
    assert rule.judge(view_of("Track orders.", "find")) is None
