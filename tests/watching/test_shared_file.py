"""`watch -o` replaces only the runs from before, and only once it has a new one."""

import subprocess
import sys
from pathlib import Path

import pytest
from watching.recorded import runs_in

import harness_lab as hl

ASK = """
import httpx
def ask(text):
    choice = {"message": {"role": "assistant", "content": "Yes."}, "finish_reason": "stop"}
    model = httpx.MockTransport(lambda _: httpx.Response(200, json={"choices": [choice]}))
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    httpx.Client(transport=model).post("http://127.0.0.1/v1/chat/completions", json=body)
"""
# It stores a run for each line that it is sent, and then answers.
PROGRAM = f"""{ASK}
import sys
print("ready", flush=True)
for line in sys.stdin:
    ask(line.strip())
    print("stored", flush=True)
"""
WATCH = [sys.executable, "-m", "harness_lab", "watch", "-o", "runs.jsonl", "--", sys.executable]


def ask(text):
    exec(f"{ASK}ask({text!r})", {})  # noqa: S102


class Command:
    def __init__(self):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen([*WATCH, "-c", PROGRAM], text=True, **pipes)
        assert self.process.stdout.readline() == "ready\n"

    def store(self, text):
        print(text, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "stored\n"

    def end(self):
        return self.process.communicate()[1]


def said_in(run):
    return next(call.output for call in run.trace if call.step == "request:history")[0]["content"]


def stored():
    return [said_in(run) for run in runs_in("runs.jsonl")]


@pytest.fixture(autouse=True)
def _earlier_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with hl.watch("runs.jsonl"):
        ask("earlier")


def test_a_command_that_stores_nothing_leaves_the_file_and_says_so():
    assert "was not replaced" in Command().end()
    assert stored() == ["earlier"]


def test_two_commands_replace_the_earlier_runs_and_keep_each_others():
    Path("runs.jsonl").chmod(0o640)
    first = Command()
    first.store("a")
    second = Command()
    second.store("b")
    first.store("c")
    first.end()
    third = Command()
    third.store("d")
    second.end()
    third.end()

    assert sorted(stored()) == list("abcd")
    assert Path("runs.jsonl").stat().st_mode & 0o777 == 0o640
    assert [file.name for file in Path().iterdir()] == ["runs.jsonl"]
    later = Command()
    later.store("e")
    later.end()
    assert stored() == ["e"]


def test_a_command_keeps_the_runs_of_a_process_that_watches_itself():
    with hl.watch("runs.jsonl") as watching:
        ask("own")
        watching.flush()
        assert stored() == ["earlier", "own"]
        command = Command()
        command.store("a")
        command.end()
        ask("own again")

    assert stored() == ["own", "own again", "a"]


def test_watching_leaves_a_file_of_another_kind_alone(caplog):
    Path("app.py").write_text("x = 1\n")
    with hl.watch("app.py"):
        assert "will not write to app.py" in caplog.text
        ask("own")

    assert Path("app.py").read_text() == "x = 1\n"
