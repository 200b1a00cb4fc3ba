"""`harness-lab watch`, on real processes."""

import os
import signal
import subprocess
import sys

import pytest
from watching.recorded import runs_in
from watching.shop_bugs import shop_model, write_app

WATCH = [sys.executable, "-m", "harness_lab", "watch", "-o", "runs.jsonl"]
ASK = """
import httpx
def ask(text):
    body = {{"messages": [{{"role": "user", "content": text}}]}}
    return httpx.post("{url}/v1/chat/completions", json=body, verify=False).status_code
"""


@pytest.fixture
def run(tmp_path, model):
    (tmp_path / "asking.py").write_text(ASK.format(url=model.url))

    def start(*words, **variables):
        env = {**os.environ, **variables}
        return subprocess.run(words, cwd=tmp_path, env=env, capture_output=True, text=True)

    return start


def test_a_program_sends_and_prints_the_same_and_its_functions_become_steps(run, model, tmp_path):
    model.script = shop_model
    program = [sys.executable, write_app(tmp_path).name, "openai", model.url]
    plain = run(*program)
    (tmp_path / "runs.jsonl").write_text('{"format": 1, "kind": "trace"}\n')
    steps = ["--step", "shop_app.trim=context", "--step", "__main__.price=tool"]
    watched = run(*WATCH, *steps, "--step", "shop_app.trimm=context", "--", *program)
    assert (watched.returncode, watched.stdout) == (0, plain.stdout)
    sent = [(path, headers.items(), raw) for _, path, headers, raw in model.seen]
    assert sent[:10] == sent[10:]
    assert "saw 10 model calls (openai) in 5 runs; no fault" in watched.stderr
    assert "shop_app.trimm: the program defined no such function" in watched.stderr
    for stored in runs_in(tmp_path / "runs.jsonl"):
        own = [call.step for call in stored.trace if ":" not in call.step]
        assert own == ["shop_app.trim", "__main__.price", "shop_app.trim"]
        assert stored.trace.of_layer("model")[0].source.startswith("shop_app.py:")


def test_child_processes_are_watched_and_the_users_sitecustomize_runs(run, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "sitecustomize.py").write_text("MINE = 'mine'")
    (tmp_path / "app.py").write_text(
        "import multiprocessing, sitecustomize, subprocess, sys\n"
        "from asking import ask\n"
        "ask('parent')\n"
        "with multiprocessing.get_context('fork').Pool(1) as pool: pool.map(ask, ['forked'])\n"
        "subprocess.run([sys.executable, '-c', 'import asking; asking.ask(\"child\")'])\n"
        "print(sitecustomize.MINE); sys.exit(7)\n"
    )
    step = ["--step", "asking.ask=model"]
    done = run(*WATCH, *step, sys.executable, "app.py", PYTHONPATH=str(tmp_path / "own"))
    assert (done.returncode, done.stdout) == (7, "mine\n")
    asked = [r.trace.of_step("asking.ask")[0].args for r in runs_in(tmp_path / "runs.jsonl")]
    assert sorted(asked) == [("child",), ("forked",), ("parent",)]


def test_each_test_is_a_run(run, tmp_path):
    (tmp_path / "test_app.py").write_text(
        "from asking import ask\n"
        "def test_two(): ask('a'); ask('b')\n"
        "def test_none(): pass\n"
        "def test_one(): ask('a')\n"
    )
    # Other packages' plugins take seconds to load.
    words = [sys.executable, "-m", "pytest", "-q", "-p", "harness_lab.pytest_plugin"]
    done = run(*WATCH, "--", *words, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert "3 passed in" in done.stdout
    runs = runs_in(tmp_path / "runs.jsonl")
    assert [(r.case["test"], len(r.trace.of_layer("model"))) for r in runs] == [
        ("test_app.py::test_two", 2),
        ("test_app.py::test_one", 1),
    ]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_program_and_its_runs_are_kept(run, tmp_path, number):
    # A background job inherits a SIGINT that is ignored.
    code = "import asking, signal, time; signal.signal(2, signal.default_int_handler); "
    code += "print(asking.ask('a'), flush=True); time.sleep(60)"
    words = [*WATCH, "--", sys.executable, "-c", code]
    with subprocess.Popen(
        words, cwd=tmp_path, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        assert process.stdout.readline() == b"200\n"
        process.send_signal(number)
        assert process.wait(30) == -number
    assert len(runs_in(tmp_path / "runs.jsonl")) == 1


def test_it_says_what_to_do_when_it_saw_no_model_call(cli):
    assert "--step NAME=model" in cli("watch", "--", sys.executable, "-c", "pass").stderr
    said = cli("watch", "--", "true").stderr
    assert "saw no model call" in said and "--proxy" in said


@pytest.mark.parametrize("words", [["no-such-program"], ["--step", "trim", "true"]])
def test_bad_usage_leaves_the_old_file(cli, tmp_path, words):
    (tmp_path / "runs.jsonl").write_text("old")
    assert cli("watch", "-o", "runs.jsonl", *words).exit_code == 2
    assert (tmp_path / "runs.jsonl").read_text() == "old"
