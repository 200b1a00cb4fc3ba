import json
import socket
import subprocess
import sys
from contextlib import contextmanager

import openai
import pytest
from proxy.agents import ANSWER, anthropic_agent, ask, openai_agent


@contextmanager
def proxy(*options):
    command = [sys.executable, "-m", "harness_lab", "proxy", *map(str, options)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            process.url = process.stdout.readline().strip()
            yield process
        finally:
            process.terminate()
            process.errors = process.stderr.read()


def test_record_then_replay_with_a_fault(model, tmp_path):
    tape, report = tmp_path / "run.jsonl", tmp_path / "report.json"
    with proxy("--upstream", model.url, "--record", tape) as recording:
        assert recording.url.startswith("http://127.0.0.1:")
        assert openai_agent(recording.url, True) == anthropic_agent(recording.url, False) == ANSWER
    assert (recording.returncode, recording.errors) == (0, "")

    with proxy("--replay", tape, "--fault", "http_500", "--call", 1, "--json", report) as replaying:
        assert openai_agent(replaying.url, True) == ANSWER
        with pytest.raises(openai.NotFoundError):
            ask(replaying.url)
    assert len(model.seen) == 4
    assert replaying.returncode == 1
    assert replaying.errors.count("injected http_500") == 1
    assert "request 1: model by contract" in replaying.errors
    rows = json.loads(report.read_text())["diagnoses"]
    assert [row["detected"] for row in rows] == [False, True, False, None]


def test_a_changed_request_is_answered_and_named_at_the_end(root, tmp_path):
    def edited(messages):
        return [{**m, "content": "99"} if m["role"] == "tool" else m for m in messages]

    tape, report = root / "tests/samples/recording-2-proxy.jsonl", tmp_path / "report.json"
    with proxy("--replay", tape, "--json", report) as replaying:
        assert openai_agent(replaying.url, True, edited) == ANSWER
    assert replaying.returncode == 1
    assert "tool, tool:stock" in replaying.errors
    assert {row["layer"] for row in json.loads(report.read_text())["changed"]} == {"tool"}


def test_a_damaged_request_is_blamed_on_context_and_no_key_is_shown(model, tmp_path):
    key = "planted.key.0042"
    files = ("--json", tmp_path / "report.json", "--record", tmp_path / "run.jsonl")
    with proxy("--upstream", model.url, "--fault", "orphan_result_head", *files) as running:
        model.say = lambda headers, body: f"<tool_call>{headers['Authorization'][7:]}</tool_call>"
        ask(running.url, api_key=key)
        model.say = None
        with pytest.raises(openai.BadRequestError):
            openai_agent(running.url, False, api_key=key)
    assert "request 2: context by contract" in running.errors
    assert key not in running.errors + "".join(file.read_text() for file in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name an upstream"),
        ("--record r.jsonl", "name an upstream"),
        ("--upstream 127.0.0.1:9", "must be a URL"),
        ("--upstream http://127.0.0.1:port", "must be a URL"),
        ("--upstream http://me:hunter2@127.0.0.1:9", "no user, password or query"),
        ("--upstream http://127.0.0.1:9 --replay r.jsonl", "offline"),
        ("--upstream http://127.0.0.1:9 --record .", "cannot write"),
        ("--replay r.jsonl", "cannot read r.jsonl"),
        ("--replay r.jsonl --fault http500", "did you mean 'http_500'"),
        ("--replay r.jsonl --call 1", "--fault"),
        ("--mcp", "-- COMMAND"),
        ("--mcp --port 1 -- server", "--port is for the model proxy"),
        ("--mcp --fault http_500 -- server", "unknown MCP operator"),
        ("--mcp -- ./absent", "cannot start ./absent"),
    ],
)
def test_bad_usage_gets_one_line(cli, words, message):
    result = cli("proxy", *words.split())
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr
    assert "hunter2" not in result.stderr


def test_a_port_in_use(cli, model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("proxy", "--upstream", model.url, "--port", taken.getsockname()[1])
    assert result.exit_code == 2
    assert "cannot listen" in result.stderr


def test_a_missing_extra_prints_its_install_line(cli, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    result = cli("proxy", "--upstream", model.url)
    assert result.exit_code == 2
    assert 'pip install ".[proxy]"' in result.stderr
