import json
import pkgutil
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import harness_lab as hl
from harness_lab.cli import commands
from harness_lab.cli.main import GROUPS

HANGS = ["--step", "status", "--fault", "no_output", "--mode", "contract", "--timeout", "0.3"]
rare = hl.Bench(
    lambda seed: (refund if seed == 9 else look_up)(seed), cases=lambda seed: seed, seed=0
)


@hl.layer("tool")
def look_up(order):
    return order


@hl.layer("tool")
def refund(order):
    return order


def test_help_lists_every_command_once():
    listed = [name for group in GROUPS.values() for name in group]
    assert sorted(listed) == [module.name for module in pkgutil.iter_modules(commands.__path__)]


def test_steps_runs_generated_cases_until_no_new_step_comes(cli):
    cli("steps", f"{__file__}:rare", "--json", "steps.json")
    listing = json.loads(Path("steps.json").read_text())
    assert ([row["step"] for row in listing["steps"]], listing["cases"]) == (
        ["look_up", "refund"],
        30,
    )
    assert "Cases run: 3." in cli("steps", f"{__file__}:rare", "--cases", 3).stdout


def test_inject_shows_the_part_that_changed_and_not_the_long_opening(cli):
    system = {"role": "system", "content": "Be kind. " * 500 + "Refund at most 50 euros."}
    chat = [system, {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    Path("log.jsonl").write_text(json.dumps(chat) + "\n")
    shown = cli("inject", "log.jsonl", "--step", "prompt", "--fault", "change_number").stdout
    old, new = (next(line for line in shown.splitlines() if line[:5] == f"    {s}") for s in "-+")
    assert "at most 50" in old and "at most" in new and "at most 50 " not in new


def test_the_command_of_a_hung_trial_ends(cli):
    swept = cli("sweep", "stuck.py:waiting", "--faults=no_output", "--modes=bare", "--timeout=0.5")
    words = shlex.split(swept.stdout.splitlines()[-1])
    assert words[-2:] == ["--timeout", "0.5"]
    assert cli(*words[1:]).stdout.startswith("Hung")


def test_a_clean_run_that_outlasts_the_timeout_is_no_hung_trial(cli):
    done = cli("inject", "stuck.py:slow", *HANGS)
    assert (done.exit_code, "with no fault did not end" in done.output) == (3, True)


@pytest.mark.parametrize(("bench", "code"), [("deaf", 3), ("threaded", 0)])
def test_inject_ends_though_the_harness_will_not(bench, code):
    program = (
        "from harness_lab.cli import last_resort as r, main; r._GRACE_SECONDS = 1; main.main()"
    )
    words = [sys.executable, "-c", program, "inject", f"stuck.py:{bench}", *HANGS]
    done = subprocess.run(words, capture_output=True, text=True, timeout=50)
    assert (done.returncode, "hung" in done.stdout + done.stderr) == (code, True)


@pytest.mark.parametrize("words", [["sweep", "till.py"], ["compare", "till.py", "till.py"]])
def test_the_times_of_junit_cases_add_up_to_that_of_the_suite(cli, words):
    cli(*words, "--junit", "junit.xml")
    suite = ElementTree.parse("junit.xml").find("testsuite")
    times = [float(case.get("time")) for case in suite]
    assert min(times) > 0
    assert sum(times) == pytest.approx(float(suite.get("time")), abs=1e-6 * len(times))
