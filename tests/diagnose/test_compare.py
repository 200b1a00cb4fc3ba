import json
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from diagnose.desk import BUGS, desk

import harness_lab as hl
from harness_lab.analysis.compare.comparison import compare_runs
from harness_lab.analysis.diagnose.sides import comparable
from harness_lab.chat.model import tool_call
from harness_lab.runtime.modes import mode_named
from harness_lab.sweep.bench import clean_runs

pytest_plugins = ["pytester"]

SHOP = "diagnose.shop:bench"


def runs(*bugs, varies):
    bench = desk(*bugs, varies=varies)
    return list(map(comparable, clean_runs(bench, mode_named("contract"), seeds=4)))


def layers(good, *bugs):
    return [incident.layer for incident in compare_runs(good, runs(*bugs, varies=2)).incidents]


@pytest.fixture(scope="module")
def once():
    return runs(varies=1)


def test_a_model_that_varies_is_no_incident(once):
    assert layers(once) == []


@pytest.mark.parametrize(
    "bug",
    [
        "rule_lost",
        "cents",
        "run_twice",
        "turn_doubled",
        "result_cut",
        "rail_skipped",
        "argument_lost",
    ],
)
def test_the_cause_is_named_though_the_model_varies(once, bug):
    assert layers(once, bug) == [*BUGS[bug]]


def test_later_timestamps_are_no_incident_among_other_cases():
    bench, mode = desk(), mode_named("bare")
    good, new = (clean_runs(bench, mode, seed=seed, seeds=10) for seed in (0, 50))
    result = compare_runs(list(map(comparable, good)), list(map(comparable, new)))
    assert (result.incidents, result.tested) == ([], 10)


def test_two_bugs_are_two_incidents(once):
    assert layers(once, "rule_lost", "cents") == ["prompt", "tool"]


def test_the_command_writes_each_report(cli, good, monkeypatch):
    assert cli("compare", good, SHOP).exit_code == 0
    monkeypatch.setenv("SHOP_BUG", "tool")
    files = [f"--{kind}=out.{kind}" for kind in ("json", "junit", "markdown", "html")]
    result = cli("compare", good, SHOP, *files)
    (incident,) = json.loads(Path("out.json").read_text())["incidents"]
    assert (result.exit_code, incident["step"], incident["runs"]) == (1, "fetch", 3)
    assert "shop.py:" in incident["source"]
    assert "context" in [effect["layer"] for effect in incident["consequences"]]
    assert "in 3 of 3 runs, and in 0 of 9 before" in result.output
    assert len(ElementTree.parse("out.junit").findall(".//failure")) == 1
    assert "### 1. tool" in Path("out.markdown").read_text()
    assert "first difference" in Path("out.html").read_text()


def test_a_few_runs_of_other_cases_are_too_few(cli, good):
    assert cli("compare", good, SHOP, "--seed", 50).exit_code == 3


def test_values_that_cannot_be_compared_are_not_called_equal(cli):
    step = hl.layer("tool", step="open")(lambda name: threading.Lock())
    hl.record(hl.run(step, "a"), "locks.jsonl")
    result = cli("compare", "locks.jsonl", "locks.jsonl")
    assert (result.exit_code, "open, in 1 run: some of what it returns" in result.output) == (
        3,
        True,
    )


def test_the_fixture_is_a_snapshot_test(pytester, monkeypatch, no_waiting):
    pytester.makepyfile(
        "from diagnose.shop import bench\n"
        "def test_shop(assert_behaviour): assert_behaviour(bench, 'shop.jsonl')"
    )
    pytester.runpytest().assert_outcomes(failed=1)
    pytester.runpytest("--update-baselines").assert_outcomes(passed=1)
    pytester.runpytest().assert_outcomes(passed=1)
    monkeypatch.setenv("SHOP_BUG", "context")
    pytester.runpytest().stdout.fnmatch_lines(["1. context: the output of parse lacks an item*"])


@pytest.mark.parametrize("write", [repr, yaml.safe_dump])
def test_a_field_is_named_in_any_notation_and_a_secret_is_not_shown(cli, write):
    for side, row in (
        ("good", {"fee": 2, "password": "swordfish-1987", "ms": 1}),
        ("new", {"password": "marlinspike-2003", "ms": 9}),
    ):
        turns = [{"role": "user", "content": "Look it up"}]
        turns += [{"role": "assistant", "tool_calls": [tool_call("c1", "look", "{}")]}]
        turns += [{"role": "tool", "tool_call_id": "c1", "content": write({"id": "B-1", **row})}]
        Path(f"{side}.json").write_text(
            json.dumps([*turns, {"role": "assistant", "content": "Ok"}])
        )
    result = cli("compare", "good.json", "new.json", "--ignore=ms", "--verbose", "--json=out.json")
    shown = result.output + Path("out.json").read_text()
    assert "lacks $.fee" in shown
    assert "$.ms, in 1 run: it is named by --ignore" in shown
    assert [text for text in ("swordfish", "marlinspike") if text in shown] == []
