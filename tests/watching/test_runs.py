"""Which requests are one run."""

import asyncio
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import openai
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from watching.recorded import runs_in

import harness_lab as hl

SYSTEM = {"role": "system", "content": "You answer the customers of a shop."}


def user(text):
    return {"role": "user", "content": text}


@pytest.fixture
def client(model):
    with openai.OpenAI(base_url=f"{model.url}/v1", api_key="none") as client:
        yield client


def ask(client, *messages):
    return client.chat.completions.create(model="m", messages=messages).choices[0].message.content


def histories(run):
    return [call.output for call in run.trace.of_step("request:history")]


@pytest.mark.parametrize("kept", [99, 3])
def test_fifty_conversations_at_once_in_a_web_server_are_fifty_runs(model, tmp_path, kept):
    model.say = lambda _headers, _body: "Noted."
    model.socket.listen(128)
    sdk, stored = openai.AsyncOpenAI(base_url=f"{model.url}/v1", api_key="none"), {}

    async def chat(request):
        name, text = await request.json()
        history = stored.setdefault(name, [])
        history.append(user(text))
        reply = await sdk.chat.completions.create(model="m", messages=[SYSTEM, *history[-kept:]])
        history.append({"role": "assistant", "content": reply.choices[0].message.content})
        return JSONResponse(None)

    async def customer(browser, name):
        for turn in range(4):
            (await browser.post("/", json=[name, f"{name} says {turn}"])).raise_for_status()

    async def serve_fifty():
        app = Starlette(routes=[Route("/", chat, methods=["POST"])])
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
        with socket.create_server(("127.0.0.1", 0), backlog=128) as listener:
            serving = asyncio.create_task(server.serve([listener]))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            async with sdk, httpx.AsyncClient(base_url=url, timeout=60) as browser:
                await asyncio.gather(*(customer(browser, f"c{n}") for n in range(50)))
            server.should_exit = True
            await serving

    with hl.watch(tmp_path / "runs.jsonl"):
        asyncio.run(serve_fifty())
    said = [[h[-1]["content"] for h in histories(r)] for r in runs_in(tmp_path / "runs.jsonl")]
    assert sorted(said) == sorted([f"c{n} says {turn}" for turn in range(4)] for n in range(50))


def test_identical_conversations_in_threads_stay_apart(client, model, tmp_path):
    together = threading.Barrier(8)
    model.say = lambda _headers, _body: "Noted."

    def converse(_):
        history = [SYSTEM]
        for text in ("Hello.", "More.", "Bye."):
            history.append(user(text))
            history.append({"role": "assistant", "content": ask(client, *history)})
            together.wait(30)

    with hl.watch(tmp_path / "runs.jsonl"), ThreadPoolExecutor(8) as pool:
        list(pool.map(converse, range(8)))
    lengths = [list(map(len, histories(run))) for run in runs_in(tmp_path / "runs.jsonl")]
    assert lengths == [[1, 3, 5]] * 8


def test_questions_that_share_examples_are_runs_of_their_own(client, model, tmp_path):
    model.say = lambda _headers, _body: "positive"
    examples = [SYSTEM, user("Lovely."), {"role": "assistant", "content": "positive"}]
    with hl.watch(tmp_path / "runs.jsonl"):
        for text in ("Great ink.", "Great jam.", "Great jam."):
            ask(client, *examples, user(text))
    assert len(runs_in(tmp_path / "runs.jsonl")) == 3


def test_a_router_and_a_judge_are_conversations_within_the_run(client, model, tmp_path):
    model.say = lambda _headers, body: f"An answer of {len(json.dumps(body))} letters."
    with hl.watch(tmp_path / "runs.jsonl"):
        for question in ("Where is my parcel?", "Where is my parcel?", "Can I send it back?"):
            ask(client, {"role": "system", "content": "Pick a department."}, user(question))
            answer = ask(client, SYSTEM, user(question))
            ask(client, {"role": "system", "content": "Grade this."}, user(f"Reply: {answer}"))
    steps = [[c.step for c in r.trace.of_layer("model")] for r in runs_in(tmp_path / "runs.jsonl")]
    assert steps == [["model:reply", "side1:model:reply", "side2:model:reply"]] * 3


def test_the_next_agent_in_another_thread_joins_the_run_and_is_missed_if_not(cli, client, model):
    model.say = lambda _headers, body: f"A long enough answer to {body['messages'][-1]['content']}"
    writer = {"role": "system", "content": "Write it up."}
    for name, hands_over in (("good.jsonl", True), ("new.jsonl", False)):
        with hl.watch(name):
            for number in range(9):
                with ThreadPoolExecutor(1) as pool:
                    facts = pool.submit(ask, client, SYSTEM, user(f"Where is parcel {number}?"))
                ask(client, writer, user(facts.result() if hands_over else "Facts: none"))
    assert [len(run.trace.of_layer("model")) for run in runs_in("good.jsonl")] == [2] * 9
    result = cli("compare", "good.jsonl", "new.jsonl")
    assert (result.exit_code, "is no longer made" in " ".join(result.output.split())) == (1, True)


def test_a_trimmer_that_cuts_off_the_instructions_is_the_contexts_fault(cli, client, model):
    model.say = lambda _headers, _body: "Noted."
    for kept in (9, 3):
        with hl.watch(f"{kept}.jsonl"):
            for item in ("ink", "jam", "tea"):
                noted = {"role": "assistant", "content": ask(client, SYSTEM, user(item))}
                ask(client, *[SYSTEM, user(item), noted, user("Thanks.")][-kept:])
    assert [run.diagnosis.layer for run in runs_in("3.jsonl")] == ["context"] * 3
    cli("compare", "9.jsonl", "3.jsonl", "--json", "out.json")
    assert json.loads(Path("out.json").read_text())["incidents"][0]["layer"] == "context"


def test_turns_that_the_server_holds_are_one_run(client, tmp_path):
    with hl.watch(tmp_path / "runs.jsonl"):
        firsts = [client.responses.create(model="m", input=text) for text in ("Ink?", "Jam?")]
        for number, first in enumerate(firsts):
            calls = [item for item in first.output if item.type == "function_call"]
            results = [
                {"type": "function_call_output", "call_id": call.call_id, "output": str(number)}
                for call in calls
            ]
            client.responses.create(model="m", input=results, previous_response_id=first.id)
    seen = [
        (run.case[0]["content"], [c.output for c in run.trace.of_step("tool:stock")], run.findings)
        for run in runs_in(tmp_path / "runs.jsonl")
    ]
    assert seen == [("Ink?", ["0", "0"], ()), ("Jam?", ["1", "1"], ())]


def test_a_result_for_a_call_that_was_made_before_the_watching_is_no_fault(client, tmp_path):
    first = client.responses.create(model="m", input="Ink?")
    ids = [item.call_id for item in first.output if item.type == "function_call"]
    results = [{"type": "function_call_output", "call_id": id, "output": "1"} for id in ids]
    with hl.watch(tmp_path / "runs.jsonl"):
        client.responses.create(model="m", input=results, previous_response_id=first.id)
    assert [run.findings for run in runs_in(tmp_path / "runs.jsonl")] == [()]


@pytest.mark.parametrize("statuses, faults", [([500, 429, 200], []), ([500] * 3, ["model"])])
def test_the_retries_of_an_sdk_are_one_call(tmp_path, statuses, faults):
    import httpx2

    message = {"role": "assistant", "content": "Hello."}
    body, left = {"choices": [{"message": message, "finish_reason": "stop"}]}, iter(statuses)
    transport = httpx2.MockTransport(
        lambda _: httpx2.Response(next(left), json=body, headers={"retry-after-ms": "1"})
    )
    options = {"base_url": "http://127.0.0.1/v1", "api_key": "none"}
    sdk = openai.OpenAI(http_client=httpx2.Client(transport=transport), **options)
    with hl.watch(tmp_path / "runs.jsonl"):
        hl.run(lambda text: ask(sdk, user(text)), "Hi.")
    (run,) = runs_in(tmp_path / "runs.jsonl")
    assert len(run.trace.of_layer("model")) == 1
    assert [finding.layer for finding in run.faults] == faults


def test_the_programs_own_steps_join_the_run_that_they_serve(client, model, tmp_path):
    model.say = lambda _headers, body: f"About {body['messages'][-1]['content']}"

    @hl.layer("prompt")
    def build(question):
        return [SYSTEM, user(question)]

    @hl.layer("model")
    def call_model(messages):
        return ask(client, *messages)

    @hl.layer("verify", contract=lambda _: "never good enough")
    def grade(answer):
        return len(answer)

    with hl.watch(tmp_path / "runs.jsonl"):
        assert [grade(call_model(build(text))) for text in ("ink", "honey")] == [9, 11]
    for run, text in zip(runs_in(tmp_path / "runs.jsonl"), ("ink", "honey"), strict=True):
        own = [(call.step, call.index) for call in run.trace if ":" not in call.step]
        assert own == [("build", 0), ("call_model", 0), ("grade", 0)]
        assert run.trace[0].args == (text,) and run.trace[-1].args == (f"About {text}",)
        assert run.trace.of_step("model:reply")[0].parent.step == "call_model"
        assert run.diagnosis.step == "grade"
