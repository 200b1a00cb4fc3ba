"""What a recording holds when the program, or the machine, does not behave."""

import json
import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from compare.recordings import Program, runs_in

from harness_lab.adapters.watching.runs import runs_of
from harness_lab.chat.recording.reading import read_recordings

WATCH = [sys.executable, "-m", "harness_lab", "watch", "-o", "runs.jsonl", "--"]
ASK = """
import json, os, urllib.request
def ask(*turns):
    roles = ["user", "assistant"] * len(turns)
    body = {"messages": [{"role": role, "content": text} for role, text in zip(roles, turns)]}
    url = os.environ["MODEL_URL"] + "/v1/chat/completions"
    headers = {"content-type": "application/json"}
    sent = urllib.request.Request(url, json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(sent))["choices"][0]["message"]["content"]
"""


@pytest.fixture
def run(tmp_path, model, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MODEL_URL", model.url)
    model.say = lambda _headers, body: f"Reply {len(model.seen)} to {len(body['messages'])} turns."

    def start(code, python=sys.executable, watch=WATCH):
        Path("app.py").write_text(ASK + code)
        return subprocess.run([*watch, python, "app.py"], capture_output=True, text=True)

    return start


def recorded(path="runs.jsonl"):
    (recording,) = read_recordings(path)
    return recording


def test_a_program_is_recorded_in_an_environment_that_has_nothing_of_ours(run):
    venv.create("bare")
    code = "import sys; print(ask('Hello')); print([*{'click', 'harness_lab'} & {*sys.modules}])"
    done = run(code, python="bare/bin/python")
    assert done.stdout.splitlines() == ["Reply 1 to 1 turns.", "[]"]
    assert len(recorded().exchanges) == 1
    assert recorded().output == done.stdout.splitlines()


def test_a_program_has_the_signal_handlers_path_and_ending_that_it_has_alone(run):
    code = """
import signal, sys
ask("Hello")
print([str(signal.getsignal(each)) for each in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)])
print(sys.path, sys.argv, __name__)
{}["missing"]
"""
    plain, watched = run(code, watch=[]), run(code)
    assert (watched.returncode, watched.stdout) == (plain.returncode, plain.stdout)
    assert watched.stderr.startswith(plain.stderr)
    assert "no fault" not in watched.stderr
    assert [event.raised for event in recorded().events if event.event == "crash"] == ["KeyError"]


def test_every_finished_exchange_outlives_a_kill_of_the_program(run):
    done = run("for n in range(5): ask(f'Question {n}')\nos.kill(os.getpid(), 9)")
    assert done.returncode == -signal.SIGKILL
    assert len(recorded().exchanges) == 5
    assert recorded().end.exit == -signal.SIGKILL


def test_every_finished_exchange_outlives_a_kill_of_the_watcher_too(run, cli):
    Path("app.py").write_text(
        ASK + "for n in range(5): ask(f'Question {n}')\nprint('asked', flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([*WATCH, sys.executable, "app.py"], **pipes) as process:
        assert process.stdout.readline() == b"asked\n"
        os.killpg(process.pid, signal.SIGKILL)
    assert len(recorded().exchanges) == 5
    result = cli("compare", "runs.jsonl", "runs.jsonl")
    assert result.exit_code == 3
    assert "incomplete" in result.output


def test_a_file_that_cannot_grow_is_reported_and_fails_no_request(run, cli):
    code = """
import resource
ask("First")
resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize("runs.jsonl") + 50,) * 2)
print(ask("Second"))
"""
    done = run(code)
    assert (done.returncode, done.stdout) == (0, "Reply 2 to 1 turns.\n")
    assert "the recording is incomplete" in done.stderr
    assert len(recorded().exchanges) == 1
    assert cli("compare", "runs.jsonl", "runs.jsonl").exit_code == 3


def test_a_conversation_that_moves_between_workers_is_one_run(run):
    code = """
from concurrent.futures import ProcessPoolExecutor
if __name__ == "__main__":
    talks = [[f"Question {n} about parcels"] for n in range(4)]
    for turn in range(3):
        with ProcessPoolExecutor(2) as pool:
            for talk, reply in zip(talks, [pool.submit(ask, *talk) for talk in talks]):
                talk += [reply.result(), "Go on"]
"""
    assert "saw 12 model calls (openai) in 4 runs" in run(code).stderr
    assert len(recorded().processes) >= 3


def test_thousands_of_conversations_may_be_open_at_once():
    program = Program(cases=0)
    ending = program.lines.pop()
    talks = [[{"role": "user", "content": f"Question {n}"}] for n in range(2000)]
    for turn in range(2):
        for number, talk in enumerate(talks):
            reply = {"role": "assistant", "content": f"Answer {turn} to {number}"}
            talk += [program.ask(talk, reply), {"role": "user", "content": "Go on"}]
    runs = runs_in([*program.lines, ending])
    assert [len(run.trace.of_layer("model")) for run in runs] == [2] * 2000 + [0]


@pytest.mark.parametrize("sample", ["recording-1", "recording-2", "traces-1-watched"])
def test_a_stored_sample_opens_whole_and_equals_itself(cli, root, sample):
    path = root / "tests/samples" / f"{sample}.jsonl"
    assert cli("compare", path, path, "--json", "out.json").exit_code == 0
    assert json.loads(Path("out.json").read_text())["runs"]["aligned"] > 0


@pytest.mark.parametrize("beside", [True, False])
def test_a_guardrail_stays_with_its_conversation(run, monkeypatch, beside):
    """It runs in a task of its own, and one that says no may be all that there is of a run."""
    monkeypatch.setenv("BESIDE", str(beside))
    code = """
import asyncio, agents, openai
client = openai.AsyncOpenAI(base_url=os.environ["MODEL_URL"] + "/v1", api_key="none")

@agents.input_guardrail(run_in_parallel=os.environ['BESIDE'] == 'True')
async def odd(context, agent, text):
    await asyncio.sleep(0.02)
    return agents.GuardrailFunctionOutput(None, int(text[-1]) % 2 == 1)

async def talk(number):
    asking = agents.OpenAIChatCompletionsModel("m", client)
    agent = agents.Agent("clerk", instructions="Count.", model=asking, input_guardrails=[odd])
    await asyncio.gather(agents.Runner.run(agent, f"Shelf {number}"), return_exceptions=True)

async def main():
    for first in range(0, 9, 3):
        await asyncio.gather(*map(talk, range(first, first + 3)))
asyncio.run(main())
"""
    run(code)
    seen = {
        each.case[-1]["content"]: [c.output["tripwire_triggered"] for c in each.beneath]
        for each in runs_of(recorded())
        if not each.is_program
    }
    assert seen == {f"Shelf {number}": [number % 2 == 1] for number in range(9)}


def test_a_script_that_an_agent_runs_may_fail(run):
    code = """
import subprocess, sys
plan = ask("Mend the bug")
failed = subprocess.run([sys.executable, "-c", "assert False"], capture_output=True, text=True)
ask("Mend the bug", plan, failed.stderr)
"""
    assert "in 1 run; no fault" in run(code).stderr
