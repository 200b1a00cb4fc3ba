"""Traces come from running trials again, which must be safe and honest."""

import itertools
import json
from pathlib import Path

import pytest
from html_report import benches

ONE_TRIAL = ["--modes=contract", "--faults=no_output"]


@pytest.fixture(autouse=True)
def _fresh_state(monkeypatch):
    monkeypatch.setitem(benches.calls, "live", 0)
    monkeypatch.setitem(benches.mood, "trials", itertools.count())


def sweep(cli, bench, *options):
    result = cli("sweep", f"html_report.benches:{bench}", *ONE_TRIAL, "--html=r.html", *options)
    assert result.exit_code == 0, result.output
    return Path("r.html").read_text()


def test_re_runs_stay_within_the_cap_on_live_calls(cli):
    sweep(cli, "costly", "--traces=0")
    cap, benches.calls["live"] = benches.calls["live"] + 1, 0
    page = sweep(cli, "costly", f"--max-live-calls={cap}")
    assert benches.calls["live"] == cap
    assert "no more live calls were allowed" in page


def test_a_trial_that_hung_is_not_run_again(cli):
    assert "it hung, so it was not run again" in sweep(cli, "runaway")
    assert benches.calls["live"] == 1


def test_a_re_run_that_ends_differently_is_flagged(cli, monkeypatch):
    monkeypatch.setitem(benches.mood, "later", lambda: 1 / 0)
    assert "The re-run ended differently: unattributed" in sweep(cli, "fickle")


def test_a_re_run_that_hangs_is_ended(cli, monkeypatch):
    monkeypatch.setitem(benches.mood, "later", benches.stall)
    monkeypatch.setattr("harness_lab.sweep.reruns.PATIENCE_SECONDS", 0.5)
    page = sweep(cli, "fickle")
    assert "The re-run ended differently: hung" in page
    assert "a run did not end within 0.5 s" in page


def test_traces_go_in_the_results_only_when_asked(cli):
    words = ["sweep", "checkout", "--modes=bare"]
    cli(*words, "--json=plain.json")
    cli(*words, "--json=beside.json", "--html=beside.html")
    assert Path("beside.json").read_bytes() == Path("plain.json").read_bytes()
    cli(*words, "--json=kept.json", "--traces=200")
    cli("report", "kept.json", "--html=later.html")
    assert Path("later.html").read_bytes() == Path("beside.html").read_bytes()


def test_report_never_imports_the_target(cli, root):
    Path("trap.py").write_text("open('imported', 'w').close()")
    results = json.loads((root / "tests/samples/results-with-traces-1.json").read_text())
    Path("r.json").write_text(json.dumps({**results, "source": {"target": "trap.py:bench"}}))
    assert cli("report", "r.json", "--html=r.html").exit_code == 0
    assert "1 of 1 examples have a trace" in Path("r.html").read_text()
    assert "harness-lab inject trap.py:bench" in cli("report", "r.json").output
    assert not Path("imported").exists()


@pytest.mark.parametrize("traces", [7, [{}], [{"trial": 99, "clean": 0}], "text"])
def test_damaged_traces_get_one_clear_line(cli, root, traces):
    results = json.loads((root / "tests/samples/results-with-traces-1.json").read_text())
    Path("r.json").write_text(json.dumps({**results, "traces": traces}))
    result = cli("report", "r.json", "--html=r.html")
    assert (result.exit_code, result.output.count("\n")) == (2, 1)
    assert '"traces" in the results' in result.output


def test_the_least_wanted_traces_make_room(cli, monkeypatch):
    def stored():
        cli("sweep", "html_report.benches:shop", *ONE_TRIAL, "--json=r.json", "--traces=9")
        return json.loads(Path("r.json").read_text())["traces"]

    every = stored()
    monkeypatch.setattr("harness_lab.sweep.trial_traces.MOST_BYTES", len(json.dumps(every[:2])))
    assert len(every) == 3
    assert stored() == every[:2]
