import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from learn import plain_harness

import harness_lab as hl
from harness_lab.cli.main import main

TARGET = "learn.plain_harness:bench"
SAMPLES = Path(__file__).parent.parent / "samples"
BUGS = [
    "prompt: escaped",
    "prompt: printed",
    "prompt: unfilled",
    "tool: exchanged",
    "tool: dropped",
    "tool: printed",
    "context: exchanged",
    "context: dropped",
    "context: printed",
    "guardrail: emptied",
    "verify: emptied",
]


@pytest.fixture(scope="module", params=[8, 40])
def checks(request, tmp_path_factory):
    file = str(tmp_path_factory.mktemp("plain") / "checks.json")
    words = ["learn", TARGET, "-o", file, "--seeds", str(request.param)]
    assert CliRunner().invoke(main, words, catch_exceptions=False).exit_code == 0
    return file


def layers_blamed(cli, checks, cases):
    cli(
        "diagnose", TARGET, "--checks", checks, "--seed", 1000, "--seeds", cases, "--json", "d.json"
    )
    diagnoses = json.loads(Path("d.json").read_text())["diagnoses"]
    return [d["layer"] if d["detected"] else "quiet" for d in diagnoses]


def test_the_healthy_code_raises_no_alarm_on_new_cases(cli, checks):
    assert layers_blamed(cli, checks, 200) == ["quiet"] * 200


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_in_the_code_is_named_on_every_new_case(cli, checks, bug, monkeypatch):
    monkeypatch.setattr(plain_harness, "BUG", bug)
    assert layers_blamed(cli, checks, 20) == [bug.partition(":")[0]] * 20


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_still_opens(monkeypatch, version):
    sample = SAMPLES / f"checks-{version}.json"
    case = plain_harness.make_case(1000)
    assert not hl.run(plain_harness.agent, case, checks=sample).diagnosis.detected
    monkeypatch.setattr(plain_harness, "BUG", "tool: exchanged")
    assert hl.run(plain_harness.agent, case, checks=sample).diagnosis.layer == "tool"


def test_stored_traces_teach_the_same_as_the_bench(cli):
    cli("record", TARGET, "--seeds", 12, "-o", "traces.jsonl")
    cli("learn", "traces.jsonl", "-o", "stored.json")
    cli("learn", TARGET, "--seeds", 12, "-o", "live.json")
    stored, live = (Path(name).read_text() for name in ("stored.json", "live.json"))
    assert re.sub(r'"(calls|runs|expected)": [\d.]+', "", stored) == re.sub(
        r'"(calls|runs|expected)": [\d.]+', "", live
    )
