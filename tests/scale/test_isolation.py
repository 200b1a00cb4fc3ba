import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import harness_lab as hl

ORDINARY = ["localized", "misblamed", "localized", "localized"]


def outcomes_by_case(file="r.json"):
    cases = {}
    for trial in json.loads(Path(file).read_text())["trials"]:
        cases.setdefault(trial["case"], []).append(trial["outcome"])
    return list(cases.values())


def with_second(outcome):
    return [ORDINARY[0], outcome, *ORDINARY[2:]]


def test_a_trial_that_ends_its_process_costs_only_itself(cli, unruly, marks, survivors):
    children = psutil.Process().children()
    result = cli("sweep", unruly("dying"), "--modes=contract", "--workers=2", "--json=r.json")
    assert result.exit_code == 0
    assert outcomes_by_case() == [ORDINARY, *[with_second("error")] * 3]
    assert len(marks("pids")) == 3
    assert survivors() == []
    assert set(psutil.Process().children()) <= set(children)


def test_a_trial_that_hangs_costs_only_itself(cli, unruly, marks, survivors):
    cli(
        "sweep",
        unruly("hanging"),
        "--modes=contract",
        "--workers=3",
        "--timeout=1",
        "--json=r.json",
    )
    assert outcomes_by_case() == [with_second("hung")] * 3
    assert json.loads(Path("r.json").read_text())["summary"]["contract"]["detected"] == 9
    assert len(marks("pids")) == 3
    assert survivors() == []
    # Only the run that was stuck in C had to go without its tear-down.
    assert len(marks("runs")) - len(marks("torn_down")) == 1


def test_a_clean_run_that_hangs_or_dies_is_a_false_alarm(cli, unruly):
    cli("sweep", unruly("sick"), "--modes=contract", "--workers=2", "--timeout=1", "--json=r.json")
    results = hl.Results.load("r.json")
    assert [[alarm.message for alarm in case.false_alarms] for case in results.cases] == [
        ["a clean run ended its process (exit code 0)"],
        ["a clean run did not end within 1 s"],
        ["ended by SystemExit: 0"],
        [],
    ]
    assert outcomes_by_case() == [ORDINARY]


def test_looking_for_a_misspelt_layer_survives_such_runs_too(cli, unruly):
    result = cli("sweep", unruly("sick"), "--layers=tol", "--workers=2", "--timeout=1")
    assert (result.exit_code, result.stderr) == (
        2,
        "harness-lab: unknown layer 'tol'; did you mean 'tool'?\n",
    )


def test_nothing_outlives_a_sweep_that_is_killed(launch, unruly, marks, survivors, until):
    sweep = launch("sweep", unruly("immortal"), "--modes=bare", "--workers=1")
    until(lambda: len(marks("pids")) == 3)
    assert len(survivors()) == 3
    sweep.kill()
    until(lambda: not survivors())


@pytest.mark.parametrize("options", [[], ["--workers=1"]])
def test_what_a_harness_prints_is_kept_out(launch, unruly, options):
    out, err = launch("sweep", unruly("loud"), "--modes=bare", *options).communicate()
    assert "Your harness noticed" in out
    assert "noise" not in out
    assert err == ""


@pytest.mark.parametrize("options", [[], ["--workers=1"]])
def test_a_failing_setup_is_one_line(cli, unruly, options):
    result = cli("sweep", unruly("no_world"), *options)
    assert result.exit_code == 2
    (line,) = result.stderr.splitlines()
    assert "the bench's setup failed: KeyError: 'database' (unruly.py, line" in line


def test_workers_write_the_same_file(cli):
    common = ["sweep", "checkout", "--seeds=4", "--persistence=both"]
    cli(*common, "--json=serial.json")
    # Three workers on four cases share the last case.
    cli(*common, "--json=pooled.json", "--workers=3")
    assert Path("pooled.json").read_bytes() == Path("serial.json").read_bytes()
    assert hl.Results.load("pooled.json").summary["hardened"]["localized"] == 80


def test_workers_find_a_bench_by_its_top_level_name():
    from harness_lab.demos.checkout import bench

    assert bench.sweep(workers=1).trials == bench.sweep().trials
    with pytest.raises(hl.UsageError, match="top level of a module"):
        bench.with_cases([[("ink", 1, 2.0)]]).sweep(workers=1)


def test_a_script_that_sweeps_on_import_is_told_so(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import harness_lab as hl\nbench = hl.Bench(len, cases=['a'])\nbench.sweep(workers=1)\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert 'sweep under `if __name__ == "__main__":`' in done.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--workers=0"], "--workers"),
        (["--workers=5000"], "at most 200 workers"),
        (["--timeout=nan"], "positive number"),
        (["--resume"], "needs the --json file"),
        (["--workers=2", "--scheduler=tcp://127.0.0.1:1"], "not both"),
    ],
)
def test_bad_options_are_refused(cli, options, complaint):
    result = cli("sweep", "checkout", *options)
    assert result.exit_code == 2
    assert complaint in result.stderr
