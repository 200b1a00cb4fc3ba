"""A log format of the user's own, from a file, a decorator and an entry point."""

import json
import sys
from pathlib import Path

import pytest

import harness_lab as hl
from harness_lab.chat.logs import users_readers

ROOT = Path(__file__).parents[2]
# The example in the docs is the one that is tested.
READER = (ROOT / "docs/reference/logs.md").read_text().split("```python\n")[1].split("```")[0]


@pytest.fixture(autouse=True)
def _no_readers(monkeypatch):
    monkeypatch.setattr(users_readers, "_added", {})
    users_readers._add_installed.cache_clear()


def write_results(answered=True):
    def call(number, name, by):
        made = {"id": f"c{number}", "name": name, "arguments": {"line": 7}, "requestor": by}
        result = {"id": f"c{number}", "role": "tool", "content": "on", "requestor": by}
        return [{"role": by, "content": None, "tool_calls": [made]}, result]

    messages = [
        {"role": "user", "content": "My line is down."},
        *call(1, "line_status", "assistant")[: 1 + answered],
        {"role": "assistant", "content": "Please restart the phone."},
        *call(2, "restart", "user"),
        {"role": "user", "content": "It works."},
    ]
    runs = [{"id": name, "task_id": name, "messages": messages} for name in "ab"]
    Path("results.json").write_text(json.dumps({"simulations": runs}))
    Path("tau2.py").write_text(READER)


def diagnoses(cli, *words):
    done = cli("diagnose", *words, "--json", "out.json")
    assert done.exit_code != 2, done.output
    return json.loads(Path("out.json").read_text())["diagnoses"]


@pytest.mark.parametrize(("answered", "layer"), [(True, None), (False, "context")])
def test_a_reader_named_on_the_command_line(cli, answered, layer):
    write_results(answered)
    assert cli("diagnose", "results.json").exit_code == 2
    found = diagnoses(cli, "results.json", "--reader", "tau2.py")
    assert [(each["layer"], each["tool_calls"]) for each in found] == [(layer, 1)] * 2


def test_workers_use_the_reader(cli):
    write_results()
    done = cli("sweep", "results.json", "--reader", "tau2.py", "--workers", 2, "--layers", "verify")
    assert done.exit_code == 0, done.output


@pytest.mark.parametrize(
    "command", ["diagnose", "compare", "learn", "sweep", "check", "steps", "inject", "record"]
)
def test_every_command_that_takes_a_log_has_the_option(cli, command):
    assert "--reader" in cli(command, "--help").output


def test_an_entry_point(cli, tmp_path, monkeypatch):
    Path("turns_reader.py").write_text(
        "def turns(log):\n    yield [{'role': who, 'content': text} for who, text in log['turns']]"
    )
    (info := Path("turns-1.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: turns\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[harness_lab.log_readers]\nt = turns_reader:turns\n")
    monkeypatch.syspath_prepend(tmp_path)
    Path("log.json").write_text('{"turns": [["user", "Hi"], ["assistant", "Hello"]]}')
    assert [each["status"] for each in diagnoses(cli, "log.json")] == ["healthy"]
    del sys.modules["turns_reader"]


def test_a_reader_that_yields_nothing_leaves_the_value_as_it_was(cli):
    hl.log_reader(lambda log: log.clear())
    Path("log.json").write_text('[{"role": "user", "content": "Hi"}]')
    assert hl.log_bench("log.json").cases == [[{"role": "user", "content": "Hi"}]]


def test_mistakes_in_a_reader_are_named(cli):
    write_results()
    Path("empty.py").write_text("")
    assert "no function decorated" in cli("steps", "results.json", "--reader", "empty.py").output
    Path("results.json").write_text('{"simulations": [{}]}')
    done = cli("diagnose", "results.json", "--reader", "tau2.py")
    assert done.exit_code == 2
    assert "results.json, line 1: the log reader tau2 failed: KeyError" in done.output
    assert "tau2.py, line" in done.output
