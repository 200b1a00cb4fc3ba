import asyncio
import gzip
import http.client
import socket
import threading
from urllib.parse import urlsplit

import openai
import pytest
from proxy.agents import (
    ANSWER,
    EVERY_WAY,
    FIRST_WAYS,
    TASK,
    anthropic_client,
    ask,
    gemini_chunks,
    openai_agent,
    openai_client,
)

import harness_lab as hl


def fetch(url, method, target, body=None, headers=None):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request(method, target, body, headers or {})
    response = connection.getresponse()
    content = response.read()
    connection.close()
    return response, content


def watched(model, work, **options):
    def entry(case):
        with hl.model_proxy(model.url) as url:
            return work(url)

    return hl.run(entry, None, **options)


@pytest.mark.parametrize(("agent", "stream"), EVERY_WAY)
def test_real_clients_work_through_the_proxy_and_raise_no_alarm(model, agent, stream):
    assert agent(model.url, stream) == ANSWER
    run = watched(model, lambda url: agent(url, stream))
    assert (run.output, run.diagnosis.detected) == (ANSWER, False)
    turn = [*["prompt"] * 3, "context", "model"]
    layers = [call.layer for call in run.trace if call.step != "request:cut_off"]
    assert layers == [*turn, "tool", "tool", *turn]
    assert run.trace[-1].as_sent.output.text == ANSWER
    direct, proxied = model.seen[:2], model.seen[2:]
    assert [raw for *_, raw in direct] == [raw for *_, raw in proxied]


@pytest.mark.parametrize("route", ["/v1/chat/completions", "/v1/messages"])
@pytest.mark.parametrize("stream", ["true", "false"])
def test_a_reply_arrives_byte_for_byte(model, route, stream):
    model.say = lambda *_: "un café"
    body = f'{{ "stream": {stream}, "messages": [{{"role": "user", "content": "x"}}] }}'
    with hl.model_proxy(model.url) as url:
        assert fetch(url, "POST", route, body)[1] == fetch(model.url, "POST", route, body)[1]


def openai_pieces(url):
    stream = openai_client(url).chat.completions.create(model="m", messages=[TASK], stream=True)
    with stream:
        yield from (c.choices[0].delta.content or "" for c in stream if c.choices)


def anthropic_pieces(url):
    with anthropic_client(url).messages.stream(model="m", max_tokens=9, messages=[TASK]) as stream:
        yield from stream.text_stream


def responses_pieces(url):
    with openai_client(url).responses.stream(model="m", input="x") as stream:
        yield from (event.delta for event in stream if event.type == "response.output_text.delta")


def gemini_pieces(url, stream=True):
    for chunk in gemini_chunks(url, [{"parts": [{"text": "x"}]}], stream):
        (part,) = chunk["candidates"][0]["content"]["parts"]
        yield "" if part.get("thought") else part["text"]


@pytest.mark.parametrize(
    "pieces",
    [
        openai_pieces,
        anthropic_pieces,
        responses_pieces,
        gemini_pieces,
        lambda url: gemini_pieces(url, "array"),
    ],
)
def test_text_reaches_the_client_before_the_upstream_has_finished(model, pieces):
    arrived, waits = threading.Event(), []
    model.say = lambda *_: "one two three four five six"
    model.midway = lambda: waits.append(arrived.wait(20))

    def entry(case):
        with hl.model_proxy(model.url) as url:
            return "".join(piece for piece in pieces(url) if piece and not arrived.set())

    trial = hl.Bench(entry, cases=[0]).inject("model:reply", "http_500", call=5)
    assert trial.run.output == "one two three four five six"
    assert waits and all(waits)


def test_a_client_that_stops_reading_is_no_alarm(model):
    left = threading.Event()
    model.midway = lambda: not left.wait(20)
    run = watched(model, lambda url: next(filter(None, openai_pieces(url))))
    left.set()
    assert (run.output, run.diagnosis.detected) == ("Let m", False)


def test_a_stream_that_breaks_upstream_breaks_for_the_client_too(model):
    model.midway = lambda: True
    with pytest.raises(Exception) as direct:
        list(openai_pieces(model.url))
    run = watched(model, lambda url: list(openai_pieces(url)))
    assert type(run.error) is direct.type
    assert run.diagnosis.layer == "model"


def test_an_upstream_that_is_down_gives_502():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        upstream = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        with hl.model_proxy(upstream) as url, pytest.raises(openai.APIStatusError) as raised:
            ask(url)
    assert raised.value.status_code == 502


@pytest.mark.parametrize(("agent", "stream"), FIRST_WAYS)
def test_an_orphaned_result_is_blamed_on_context_though_the_model_sends_the_400(
    model, agent, stream
):
    def drop_the_call(messages):
        return [message for message in messages if message["role"] != "assistant"]

    run = watched(model, lambda url: agent(url, stream, drop_the_call))
    assert run.error.status_code == 400
    assert run.trace[-1].output.status == 400
    assert (run.diagnosis.layer, run.diagnosis.call) == ("context", 1)
    assert "has no call" in run.diagnosis.message


@pytest.mark.parametrize("method", ["GET", "POST", "DELETE"])
def test_other_routes_pass_untouched(model, method):
    body, target = None if method == "GET" else gzip.compress(b"\xff"), "/v1/a%2Fb?x=%20&x=2"
    headers = {"X-Mine": "1", "Content-Encoding": "gzip"}
    run = watched(model, lambda url: fetch(url, method, target, body, headers))
    response, content = run.output
    assert (response.status, response.headers["X-Request-Id"]) == (201, "r1")
    assert gzip.decompress(content) == (body or b"")
    fetch(model.url, method, target, body, headers)
    proxied, direct = [(*seen[:2], dict(seen[2]), seen[3]) for seen in model.seen]
    assert proxied == direct
    assert not run.trace


def test_a_redirect_is_handed_back_and_not_followed(model):
    with hl.model_proxy(model.url) as url:
        assert fetch(url, "GET", "/moved")[0].status == 307
    assert [path for _, path, *_ in model.seen] == ["/moved"]


def test_the_base_url_is_on_loopback_and_keeps_the_upstreams_path(model):
    with hl.model_proxy(f"{model.url}/v1/") as url:
        assert (urlsplit(url).hostname, urlsplit(url).path) == ("127.0.0.1", "/v1")
        fetch(url, "GET", "/v1/models")
        fetch(url, "GET", "/models")
    assert [path for _, path, *_ in model.seen] == ["/v1/models"] * 2


def test_concurrent_async_runs_keep_their_own_traces(model):
    async def entry(text):
        with hl.model_proxy(f"{model.url}/v1") as url:
            async with openai.AsyncOpenAI(base_url=url, api_key="fake") as client:
                messages = [{"role": "user", "content": text}]
                await client.chat.completions.create(model="m", messages=messages)

    async def both():
        return await asyncio.gather(hl.arun(entry, "a"), hl.arun(entry, "b"))

    for run in asyncio.run(both()):
        [request] = run.trace.of_step("request:history")
        assert request.output[0]["content"] == run.case


def test_a_users_relation_gets_the_reply_and_the_request(model):
    def looks_first(reply, request):
        return not reply.calls or f"{len(reply.calls)} calls for {request['model']}"

    checks = {"model:reply": {"relation": looks_first}}
    run = watched(model, lambda url: openai_agent(url, True), checks=checks)
    assert run.diagnosis.message.endswith("2 calls for m")
    assert run.output == ANSWER


def test_a_fixed_port_serves_one_run_after_another(model):
    with hl.model_proxy(model.url) as first:
        ask(first)
    with hl.model_proxy(model.url, port=urlsplit(first).port) as second:
        assert (second, ask(second)) == (first, "Let me look.")
