"""`hl.attach` on a plain function, whose model is a server on loopback."""

import json
import subprocess
import sys
import threading
from functools import partial

import agents
import openai
import pydantic_ai as pai
import pytest
from attach import stock_app
from attach.stock_app import App
from proxy.upstreams import ScriptedModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import harness_lab as hl

ANSWER = "There are 8 in all, café."
PROMPT, TOOL, TRIM = (f"attach.stock_app.{n}" for n in ("instructions", "stock", "Memory.trim"))
LAYERS = {PROMPT: "prompt", TOOL: "tool", TRIM: "context"}
WAYS = ["ask", "ask_async", "ask_in_thread", "tokens", "tokens_async", "ask_anthropic"]


@pytest.fixture(scope="module")
def server():
    with ScriptedModel() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def app(server):
    return App(server.url)


def attach(function, **keywords):
    return hl.attach(function, **{"cases": ["How many?"], "layers": LAYERS, **keywords})


def last_request(server):
    return json.loads(server.seen[-1][-1])


@pytest.mark.parametrize("way", WAYS)
def test_model_calls_and_named_functions_are_steps(app, way):
    run = hl.run(attach(getattr(app, way)).entry, "How many?")
    output = "".join(run.output)
    steps = [call.step for call in run.trace]

    assert (output, run.findings) == (ANSWER, ())
    for step in (
        PROMPT,
        TOOL,
        TRIM,
        "request:tools",
        "request:history",
        "model:reply",
    ):
        assert steps.count(step) == 2
    assert "tool:stock" not in steps


@pytest.mark.parametrize("way", WAYS)
def test_faults_reach_the_program_and_the_model(app, server, way):
    bench = attach(getattr(app, way))

    refused = bench.inject("model:reply", "http_500")
    assert (refused.run.error.status_code, refused.trial.blamed) == (500, "model")
    assert bench.inject(TOOL, "raise").trial.blamed == "tool"
    miscounted = bench.inject(TOOL, "corrupt", mode="bare").run.output
    assert "in all" in "".join(miscounted) != ANSWER
    bench.inject("request:instructions", "missing", mode="bare")
    assert "Count the stock." not in json.dumps(last_request(server))


@pytest.mark.parametrize("way", ["tokens", "tokens_async"])
def test_a_stream_is_not_held_back_outside_a_sweep(app, server, way, monkeypatch):
    arrived, in_time = threading.Event(), []
    monkeypatch.setattr(server, "midway", lambda: in_time.append(arrived.wait(20)))

    def read(text):
        return [arrived.set() for _ in app.tokens(text)]

    async def read_async(text):
        return [arrived.set() async for _ in app.tokens_async(text)]

    checks = {"model:reply": {"contract": lambda reply: "8" not in reply.text}}
    run = hl.run(attach(read if way == "tokens" else read_async, checks=checks).entry, "How many?")

    assert in_time == [True]
    assert (run.diagnosis.step, run.error) == ("model:reply", None)


def test_a_broken_stream_is_the_models_fault_and_one_left_unread_is_not(app, server, monkeypatch):
    first_word = attach(lambda text: next(app.tokens(text)))
    assert hl.run(first_word.entry, "How many?").findings == ()

    monkeypatch.setattr(server, "midway", lambda: True)
    assert hl.run(attach(app.tokens).entry, "How many?").diagnosis.layer == "model"


def test_the_responses_api_with_a_history_that_the_server_holds(app):
    def ask(text):
        create = partial(app.client.responses.create, model="m")
        first = create(input=text)
        results = [
            {"type": "function_call_output", "call_id": call.call_id, "output": "4"}
            for call in first.output
            if call.type == "function_call"
        ]
        return create(input=results, previous_response_id=first.id).output_text

    bench = hl.attach(ask, cases=["How many?"])
    run = hl.run(bench.entry, "How many?")

    assert (run.output, run.findings) == (ANSWER, ())
    assert "in all" in bench.inject("tool:stock", "corrupt").run.output != ANSWER


def test_the_server_gets_the_same_bytes(app, server):
    app.ask("How many?")
    plain = server.seen[-1][-1]
    hl.run(attach(app.ask).entry, "How many?")

    assert server.seen[-1][-1] == plain


def test_nothing_is_a_step_outside_the_runs_of_that_bench(app):
    attach(app.ask)

    assert app.ask("How many?") == ANSWER
    assert list(hl.run(app.ask, "How many?").trace) == []
    unnamed = hl.run(attach(app.ask, layers={}).entry, "How many?")
    assert not {call.step for call in unnamed.trace} & set(LAYERS)
    moved = hl.run(attach(app.ask, layers={TOOL: "shelf"}).entry, "How many?")
    assert {call.layer for call in moved.trace if call.step == TOOL} == {"shelf"}


def test_model_calls_are_costly_unless_told_otherwise(app, server):
    def requests_in_a_sweep(**keywords):
        before = len(server.seen)
        results = attach(app.ask, **keywords).sweep(layers="tool", faults="raise", modes="bare")
        return len(server.seen) - before, results.live_calls["made"]

    (spared, counted), (unspared, also_counted) = (
        requests_in_a_sweep(),
        requests_in_a_sweep(costly=False),
    )
    assert spared == counted < unspared == also_counted
    before = len(server.seen)
    assert not attach(app.ask).sweep(modes="bare", max_live_calls=5).complete
    assert len(server.seen) - before == 5


def test_a_stall_meets_the_timeout_of_the_client(server):
    stalled = attach(App(server.url, timeout=1).ask).inject("model:reply", "stall")

    assert isinstance(stalled.run.error, openai.APITimeoutError)
    assert stalled.trial.blamed == "model"


def test_each_turn_is_a_call_and_each_run_has_its_own_memory(app, server):
    bench = attach(app.ask, history=[])
    for _ in range(2):
        run = hl.run(bench.entry, ["How many?", "Sure?"])

    said = [m["content"] for m in last_request(server)["messages"] if m["role"] == "user"]
    assert (run.output, run.findings, said) == ([ANSWER] * 2, (), ["How many?", "Sure?"])


def by_annotation(given: list[str]):
    return given


def by_keywords(text: str, times=1):
    yield from text * times


@pytest.mark.parametrize(
    ("function", "case", "output"),
    [
        (by_annotation, ["a", "b"], ["a", "b"]),
        (lambda text: len(text), [{"role": "user"}], 1),
        (by_keywords, ["ab", "c"], [["a", "b"], ["c"]]),
        (lambda text, times=1: text * times, {"text": "a", "times": 2}, "aa"),
        (lambda order: order["id"], {"id": 7}, 7),
        (lambda: "main", "unused", "main"),
    ],
)
def test_how_a_case_reaches_the_function(function, case, output):
    assert hl.run(hl.attach(function, cases=[case]).entry, case).output == output


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"layers": {"attach.stock_app.stok": "tool"}}, "cannot find a Python function"),
        ({"layers": {"stock": "tool"}}, "with its module"),
        ({"histroy": []}, "did you mean 'history'"),
    ],
)
def test_a_misspelt_name_is_refused_before_any_call(app, server, keywords, words):
    before = len(server.seen)
    with pytest.raises(hl.UsageError, match=words):
        attach(app.ask, **keywords)
    assert len(server.seen) == before


def test_agents_of_two_frameworks_in_turn(app):
    model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=app.async_client))
    counter = pai.Agent(model, instructions="Count.", tools=[stock_app.stock])
    checker = agents.Agent(
        "checker",
        instructions="Count again.",
        model=agents.OpenAIChatCompletionsModel("m", app.async_client),
        tools=[agents.function_tool(stock_app.stock, strict_mode=False)],
    )

    async def both(text):
        counted = await counter.run(text)
        config = agents.RunConfig(tracing_disabled=True)
        return (await agents.Runner.run(checker, counted.output, run_config=config)).final_output

    bench = attach(both, layers={TOOL: "tool"})
    run = hl.run(bench.entry, "How many?")

    assert (run.output, run.findings) == (ANSWER, ())
    assert [call.step for call in run.trace].count(TOOL) == 4
    assert bench.inject("model:reply", "http_500", call=2).trial.blamed == "model"


SCRIPT = """
import harness_lab as hl

def double(n):
    return 2 * n

bench = hl.attach(lambda n: double(n), cases=[1], layers={"doubling.double": "tool"})
print([call.step for call in hl.run(bench.entry, 1).trace])
"""


def test_a_script_names_its_own_functions_by_its_file(tmp_path):
    (tmp_path / "doubling.py").write_text(SCRIPT)
    printed = subprocess.check_output([sys.executable, tmp_path / "doubling.py"], text=True)

    assert printed.splitlines() == ["['doubling.double']"]


BENCH = """
import harness_lab as hl
from attach.stock_app import App

cases = [f"How many, {{name}}?" for name in "ABCDEFGHIJ"]
bench = hl.attach(App({url!r}).ask, cases=cases, layers={layers!r})
"""


def test_the_commands_take_an_attached_function(cli, tmp_path, server, root, monkeypatch):
    (tmp_path / "stock_bench.py").write_text(BENCH.format(url=server.url, layers=LAYERS))
    monkeypatch.setenv("PYTHONPATH", str(root / "tests"), prepend=":")
    few = ("stock_bench.py", "--layers", "tool", "--faults", "raise", "--modes", "contract")

    assert cli("learn", "stock_bench.py", "-o", "checks.json").exit_code == 0
    assert cli("record", "stock_bench.py", "-o", "good.jsonl").exit_code == 0
    assert "key-0123456789" not in (tmp_path / "good.jsonl").read_text()
    assert cli("check", *few, "--baseline", "b.json", "--update").exit_code == 0
    assert cli("check", *few, "--baseline", "b.json", "--workers", 1).exit_code == 0

    monkeypatch.setitem(stock_app.STOCK, "ink", 300)
    cli("diagnose", "stock_bench.py", "--against", "good.jsonl", "--json", "d.json")
    assert json.loads((tmp_path / "d.json").read_text())["diagnoses"][0]["step"] == TOOL


def test_a_bad_request_that_was_answered_is_not_recovered_by_the_next_turn(server):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)

    def chat(question):
        turns = [{"role": "user", "content": question}]
        for messages in ([*turns, {"role": "user", "content": None}], turns):
            client.chat.completions.create(model="m", messages=messages)

    diagnosis = hl.run(hl.attach(chat, cases=["How many?"]).entry, "How many?").diagnosis
    assert (diagnosis.layer, diagnosis.recovered) == ("context", False)
