"""Each HTTP client and each API: the program gets what it would have got, and the call is seen."""

import asyncio
import gzip
import json
import threading

import aiohttp
import httpx
import httpx2
import pytest
import requests
from watching.recorded import runs_in

import harness_lab as hl

KEY = "Zq81hTTv03mWpLx7Rk55"
QUESTION = f"Is {KEY} my key?"
CHAT = {"model": "m", "messages": [{"role": "user", "content": QUESTION}]}
GEMINI = {"contents": [{"role": "user", "parts": [{"text": QUESTION}]}]}
CALLS = [
    *(("/v1/chat/completions", {**CHAT, "stream": on}) for on in (False, True)),
    *(("/v1/messages", {**CHAT, "stream": on}) for on in (False, True)),
    *(("/v1/responses", {"model": "m", "input": QUESTION, "stream": on}) for on in (False, True)),
    (f"/v1beta/models/m:generateContent?key={KEY}", GEMINI),
    (f"/v1beta/models/m:streamGenerateContent?key={KEY}", GEMINI),
    (f"/v1beta/models/m:streamGenerateContent?alt=sse&key={KEY}", GEMINI),
]


def with_httpx(url, request, on_chunk):
    with httpx.Client(verify=False) as client, client.stream("POST", url, **request) as response:
        return list(map(on_chunk, response.iter_bytes()))


def with_requests(url, request, on_chunk):
    with requests.post(url, stream=True, **request) as response:
        return list(map(on_chunk, response.iter_content(None)))


def with_httpx2_async(url, request, on_chunk):
    async def post():
        client = httpx2.AsyncClient(verify=False)
        async with client, client.stream("POST", url, **request) as response:
            return [on_chunk(chunk) async for chunk in response.aiter_bytes()]

    return asyncio.run(post())


def with_aiohttp(url, request, on_chunk):
    async def post():
        async with aiohttp.ClientSession() as session, session.post(url, **request) as response:
            return [on_chunk(chunk) async for chunk in response.content.iter_any()]

    return asyncio.run(post())


CLIENTS = [with_httpx, with_requests, with_httpx2_async, with_aiohttp]


@pytest.mark.parametrize("post", CLIENTS)
@pytest.mark.parametrize("path, body", CALLS)
def test_a_call_is_recorded_unchanged_and_with_no_key(model, tmp_path, post, path, body):
    model.say = lambda _headers, _body: "Ask at the café."
    request = {"json": body, "headers": {} if KEY in path else {"x-api-key": KEY}}
    plain = b"".join(post(model.url + path, request, bytes))
    sent = model.seen.pop()
    with hl.watch(tmp_path / "runs.jsonl"):
        watched = b"".join(post(model.url + path, request, bytes))
    (_, route, headers, raw) = model.seen.pop()
    assert (route, headers.items(), raw) == (sent[1], sent[2].items(), sent[3])
    # The scripted server names each stored response after its thread.
    assert watched == plain or "responses" in path
    (run,) = runs_in(tmp_path / "runs.jsonl")
    assert (run.output, run.findings) == ("Ask at the café.", ())
    assert "test_clients.py:" in run.trace.of_layer("model")[0].source
    assert KEY[:8] not in (tmp_path / "runs.jsonl").read_text()


@pytest.mark.parametrize("post", CLIENTS)
def test_the_first_chunk_arrives_before_the_server_sends_the_rest(model, post):
    arrived, waits = threading.Event(), []
    model.midway = lambda: waits.append(arrived.wait(20))
    with hl.watch():
        post(model.url + CALLS[1][0], {"json": CALLS[1][1]}, lambda _: arrived.set())
    assert waits == [True]


def test_a_compressed_stream_is_read(tmp_path):
    choice = {"index": 0, "delta": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}
    packed = gzip.compress(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
    headers = {"content-encoding": "gzip", "content-type": "text/event-stream"}
    reply = httpx.Response(200, headers=headers, content=iter([packed[:9], packed[9:]]))
    client = httpx.Client(transport=httpx.MockTransport(lambda _: reply))
    url = "http://127.0.0.1/v1/chat/completions"
    with hl.watch(tmp_path / "runs.jsonl"), client.stream("POST", url, json=CHAT) as response:
        assert b"".join(response.iter_raw()) == packed
    assert [run.output for run in runs_in(tmp_path / "runs.jsonl")] == ["Hi."]


def test_a_stream_that_the_program_leaves_is_no_fault_and_a_broken_one_is(model, tmp_path):
    url, body = model.url + CALLS[1][0], CALLS[1][1]
    model.midway = lambda: True
    with hl.watch(tmp_path / "runs.jsonl"):
        with httpx.stream("POST", url, json=body) as response:
            next(response.iter_bytes())
        with pytest.raises(httpx.RemoteProtocolError):
            httpx.post(url, json=body)
    assert [run.diagnosis.layer for run in runs_in(tmp_path / "runs.jsonl")] == [None, "model"]
