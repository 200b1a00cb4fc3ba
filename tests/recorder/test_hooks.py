"""Every client's hook, against a server on loopback: what is observed, and what is served."""

import asyncio
import gc
import gzip
import http.client
import io
import json
import socket
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

import aiohttp
import httpx
import pytest
import requests
import urllib3
from websockets.sync.client import connect
from websockets.sync.server import serve

import harness_lab as hl
from harness_lab.recorder import calls
from harness_lab.recorder.calls import HttpCall, HttpReply, HungUp, NoAnswer, NoConnection
from harness_lab.recorder.clients import hook_clients
from harness_lab.recorder.routes import asks_a_model

EVENTS = [b"data: one\n\n", b"data: two\n\n", b"data: three\n\n"]
SSE = {"Content-Type": "text/event-stream"}
CHAT = json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]}).encode()
NOWHERE = "https://localhost:9"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.read_body()
        self.server.seen.append((self.command, self.path, body))
        route = self.path.partition("?")[0]
        if route == "/moved":
            self.whole(307, b"", Location="/echo", **{"Set-Cookie": "visit=1"})
        elif route == "/old/chat/completions":
            self.whole(307, b"", Location="/v1/chat/completions")
        elif route == "/v1/chat/completions":
            message = {"role": "assistant", "content": "Hello there."}
            completion = {"choices": [{"message": message, "finish_reason": "stop"}]}
            self.whole(200, json.dumps(completion).encode(), **{"Content-Type": "application/json"})
        elif route == "/busy" and len(self.server.seen) < 3:
            self.whole(503, b"busy")
        elif route == "/gzip":
            self.whole(200, gzip.compress(b"packed"), **{"Content-Encoding": "gzip"})
        elif route in ("/events", "/cut", "/stalls"):
            self.stream(route)
        elif route == "/hangs-up":
            self.close_connection = True
        elif route == "/silent":
            self.rfile.read(1)
        else:
            self.whole(200, b"got " + body)

    do_GET = do_PUT = do_POST

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def whole(self, status, body, **headers):
        self.head(status, {**headers, "Content-Length": len(body)})
        self.wfile.write(body)

    def stream(self, route):
        self.head(200, {**SSE, "Transfer-Encoding": "chunked"})
        for event in EVENTS if route == "/events" else EVENTS[:1]:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
        if route == "/events":
            self.wfile.write(b"0\r\n\r\n")
        elif route == "/stalls":
            self.rfile.read(1)
        self.close_connection = route != "/events"

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def listening():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *args: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server(listening):
    listening.seen = []
    return listening


@pytest.fixture
def told(monkeypatch):
    """Each call that was offered, with a list of what its observer was told."""
    hook_clients()
    offered = []

    def observe(call):
        offered.append((call, endings := []))
        return endings.append

    monkeypatch.setattr(calls, "observers", [observe])
    monkeypatch.setattr(calls, "interceptors", [])
    return offered


class Answers:
    """An interceptor that gives or raises each answer in turn, or sends the bytes that it has."""

    def __init__(self, *answers):
        self.answers = list(answers)
        calls.interceptors.append(lambda call: self)

    def answer(self, send):
        if isinstance(answer := self.answers.pop(0), Exception):
            raise answer
        return send(answer) if isinstance(answer, bytes) else answer

    async def answer_async(self, send):
        answer = self.answer(send)
        return await answer if asyncio.iscoroutine(answer) else answer


@pytest.fixture
def offline(monkeypatch):
    def refuse(*args, **kwargs):
        pytest.fail("a served call reached for the network")

    return lambda: monkeypatch.setattr(socket, "getaddrinfo", refuse)


# Each client sends a request, appends what it reads to `got`, and returns the status.
def by_httpx(name):
    def send(method, url, body, got, headers=None):
        with (
            import_module(name).Client(follow_redirects=True, verify=False) as client,
            client.stream(method, url, content=body, headers=headers) as response,
        ):
            for piece in response.iter_bytes():
                got.append(piece)
        assert response.elapsed.total_seconds() > 0
        return response.status_code

    return send


def by_async_httpx(method, url, body, got, headers=None):
    async def main():
        async with (
            httpx.AsyncClient(follow_redirects=True, verify=False) as client,
            client.stream(method, url, content=body, headers=headers) as response,
        ):
            async for piece in response.aiter_bytes():
                got.append(piece)
        return response.status_code

    return asyncio.run(main())


class OwnAdapter(requests.adapters.HTTPAdapter):
    def send(self, request, **options):
        return super().send(request, **options)


def by_requests(method, url, body, got, headers=None):
    with requests.request(method, url, data=body, headers=headers, stream=True) as response:
        for piece in response.iter_content(None):
            got.append(piece)
    return response.status_code


def by_urllib3(method, url, body, got, headers=None):
    retries = urllib3.Retry(connect=0, read=0, other=0)
    with urllib3.PoolManager(retries=retries) as pool:
        response = pool.urlopen(
            method, url, body=body, headers=headers or {}, preload_content=False
        )
        for piece in response.stream():
            got.append(piece)
    return response.status


def by_urllib(method, url, body, got, headers=None):
    request = urllib.request.Request(url, body, headers or {}, method=method)
    with urllib.request.urlopen(request) as response:
        packed = response.headers["Content-Encoding"]
        while piece := response.read1():
            got.append(gzip.decompress(piece) if packed else piece)
    return response.status


def by_aiohttp(method, url, body, got, headers=None):
    async def main():
        async with (
            aiohttp.ClientSession() as session,
            session.request(method, url, data=body, headers=headers) as response,
        ):
            async for piece in response.content.iter_any():
                got.append(piece)
        return response.status

    return asyncio.run(main())


CLIENTS = {
    "httpx": by_httpx("httpx"),
    "httpx2": by_httpx("httpx2"),
    "async httpx": by_async_httpx,
    "requests": by_requests,
    "urllib3": by_urllib3,
    "urllib": by_urllib,
    "aiohttp": by_aiohttp,
}


@pytest.fixture(params=CLIENTS)
def client(request):
    return CLIENTS[request.param]


def error_of(client, url, got=None):
    with pytest.raises(Exception) as raised:
        client("POST", url, b"x", [] if got is None else got)
    return type(raised.value)


@pytest.mark.parametrize(("method", "body"), [("POST", CHAT), ("GET", None), ("PUT", b"x")])
def test_a_call_is_observed_once(client, server, told, method, body):
    client(method, url := f"{server.url}/echo?page=2", body, got := [])
    [(call, [reply])] = told
    assert (call.method, call.url, call.path, call.body) == (method, url, "/echo", body or b"")
    assert call.body_is_known
    assert not call.in_process
    assert reply.body == b"".join(got) == b"got " + (body or b"")
    assert (reply.status, reply.whole, reply.error) == (200, True, None)


def test_gzip_is_undone_for_observers_only(client, server, told):
    packed = gzip.compress(CHAT)
    client("POST", f"{server.url}/gzip", packed, [], {"Content-Encoding": "gzip"})
    [(call, [reply])] = told
    assert (call.body, reply.body) == (CHAT, b"packed")
    assert server.seen == [("POST", "/gzip", packed)]


@pytest.mark.parametrize("route", ["/echo", "/gzip", "/events", "/moved"])
def test_what_was_observed_is_served_the_same(client, server, told, offline, route):
    client("GET", server.url + route, None, live := [])
    recorded, told[:] = list(told), []
    offline()
    Answers(*(reply for _, [reply] in recorded))
    server.seen.clear()
    assert client("GET", server.url + route, None, served := []) == 200
    assert b"".join(served) == b"".join(live)
    assert told == recorded
    assert server.seen == []


def test_a_served_stream_comes_event_by_event(client, told, offline):
    offline()
    Answers(HttpReply(200, SSE, b"".join(EVENTS)))
    client("POST", f"{NOWHERE}/events", CHAT, got := [])
    assert got == EVENTS


def test_a_large_reply_is_served_whole(client, told):
    Answers(HttpReply(200, {}, body := bytes(3_000_000)))
    client("POST", NOWHERE + "/", bytes(1_000_000), got := [])
    assert b"".join(got) == body


def test_a_broken_reply_is_observed_and_served_with_what_arrived(client, server, told):
    live_error = error_of(client, f"{server.url}/cut")
    [(_, [reply])] = told
    assert (reply.body, reply.whole) == (EVENTS[0], False)
    assert isinstance(reply.error, Exception)
    Answers(reply)
    assert error_of(client, f"{NOWHERE}/cut", got := []) is live_error
    assert got == EVENTS[:1]


def test_served_failures_are_the_clients_own(client, server, told):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        refused = error_of(client, f"http://127.0.0.1:{unused.getsockname()[1]}/")
    hung_up = error_of(client, f"{server.url}/hangs-up")
    Answers(NoConnection(), HungUp(), NoAnswer())
    assert error_of(client, server.url) is refused
    assert error_of(client, server.url) is hung_up
    timed_out = error_of(client, server.url)
    assert "Timeout" in timed_out.__name__ or timed_out is urllib3.exceptions.MaxRetryError
    assert "Connect" not in timed_out.__name__
    assert [isinstance(ending, Exception) for _, [ending] in told] == [True] * 5


def test_an_interceptor_may_change_the_body_or_stand_aside(client, server, told):
    Answers(b"another body", b"mine", None)
    got = []
    for _ in range(3):
        client("POST", f"{server.url}/echo", b"mine", got)
    assert b"".join(got) == b"got another bodygot minegot mine"
    assert [(call.body, reply.body) for call, [reply] in told][:2] == [
        (b"mine", b"got another body"),
        (b"mine", b"got mine"),
    ]
    assert len(told) == len(server.seen) == 3


@pytest.mark.parametrize("name", ["httpx", "requests", "urllib"])
def test_a_streamed_upload_is_left_alone(name, server, told):
    CLIENTS[name]("POST", f"{server.url}/echo", iter([b"a", b"b"]), [])
    [(call, [reply])] = told
    assert (call.body, call.body_is_known, reply.body) == (b"", False, b"got ab")


def test_the_retries_of_urllib3_replay(server, told):
    def ask():
        with requests.Session() as session:
            retries = urllib3.Retry(3, status_forcelist=[503])
            session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retries))
            response = session.get(f"{server.url}/busy")
            return response.text, len(response.raw.retries.history)

    assert ask() == ("got ", 2)
    Answers(*(reply for _, [reply] in told))
    assert ask() == ("got ", 2)
    assert len(server.seen) == 3


def test_a_served_call_opens_no_tunnel(told, offline):
    offline()
    Answers(HttpReply(200, {}, b"served"))
    response = requests.get(f"{NOWHERE}/a", proxies={"https": "http://localhost:9"}, stream=True)
    assert response.raw.read() == b"served"
    assert told[0][0].url == f"{NOWHERE}/a"


def test_a_connection_goes_on_after_a_served_call(server, told):
    Answers(HttpReply(200, {}, b"served"), None)
    connection = http.client.HTTPConnection("127.0.0.1", server.server_port)
    bodies = []
    for _ in range(2):
        connection.putrequest("POST", "/echo")
        connection.putheader("Content-Length", "2")
        connection.endheaders()
        connection.send(b"hi")
        bodies.append(connection.getresponse().read())
    connection.close()
    assert bodies == [b"served", b"got hi"]
    assert not told[0][0].body_is_known


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("ending", ["close", "collect", "exit"])
def test_a_reply_that_is_never_read_is_told_once(server, told, ending):
    with httpx.Client() as session:
        url = f"{server.url}/stalls"
        unread = [requests.get(url, stream=True)]
        unread.append(session.send(session.build_request("GET", url), stream=True))
        assert [endings for _, endings in told] == [[], []]
        if ending == "close":
            [response.close() for response in unread]
        elif ending == "collect":
            unread.clear()
            gc.collect()
        else:
            calls.end_open_calls()
        assert [(reply.status, reply.whole) for _, [reply] in told] == [(200, False)] * 2
        [response.close() for response in unread]
    calls.end_open_calls()
    assert [len(endings) for _, endings in told] == [1, 1]


@pytest.mark.parametrize("name", ["httpx", "aiohttp"])
def test_a_cancelled_call_is_told_with_what_arrived(server, told, name):
    async def read(url, arrived):
        if name == "httpx":
            async with (
                httpx.AsyncClient(verify=False) as session,
                session.stream("GET", url) as reply,
            ):
                async for _ in reply.aiter_bytes():
                    arrived.set()
        async with aiohttp.ClientSession() as session, session.get(url) as reply:
            async for _ in reply.content.iter_any():
                arrived.set()

    async def main():
        arrived = asyncio.Event()
        tasks = [asyncio.create_task(read(server.url + r, arrived)) for r in ("/silent", "/stalls")]
        await arrived.wait()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    asyncio.run(main())
    [(_, [no_head]), (_, [cut])] = told
    assert isinstance(no_head, asyncio.CancelledError)
    assert isinstance(cut.error, asyncio.CancelledError)
    assert cut.body == EVENTS[0]


def test_calls_beneath_an_application_in_the_process_are_offered(server, told):
    def application(request):
        return httpx.Response(200, content=requests.post(f"{server.url}/echo", data=CHAT).content)

    with httpx.Client(transport=httpx.MockTransport(application)) as session:
        session.post("http://app/ask", content=b"question")
        session.post("http://app/v1/chat/completions", content=CHAT)
    seen = [(call.path, call.in_process, reply.body) for call, [reply] in told]
    answer = b"got " + CHAT
    assert seen == [
        ("/ask", True, answer),
        ("/echo", False, answer),
        ("/v1/chat/completions", True, answer),
    ]


def test_an_adapter_of_the_programs_own(server, told):
    class Canned(requests.adapters.BaseAdapter):
        def send(self, request, **options):
            response = requests.Response()
            response.status_code, response.raw, response.request = (
                200,
                io.BytesIO(b"canned"),
                request,
            )
            return response

    session = requests.Session()
    session.mount("http://", OwnAdapter())
    session.mount("http://canned", Canned())
    session.post(f"{server.url}/echo", data=CHAT)
    session.get("http://canned/")
    Answers(HttpReply(201, {"Set-Cookie": "a=b"}, b"served"), b"changed")
    assert session.post(f"{server.url}/echo", data=CHAT).text == "served"
    assert session.cookies["a"] == "b"
    assert session.post(f"{server.url}/echo", data=CHAT).text == "got changed"
    assert [(call.in_process, reply.body) for call, [reply] in told] == [
        (True, b"got " + CHAT),
        (True, b"canned"),
        (True, b"served"),
        (True, b"got changed"),
    ]


def test_aiohttp_sends_what_it_would_have(server, told):
    def serialize(value):
        return json.dumps(value, default=list)

    async def main():
        async with aiohttp.ClientSession(server.url, json_serialize=serialize) as session:
            await session.post("/echo", params=[("n", 1)], json={"ids": map(int, "12")})
            forwarded = (await session.post("/echo", data=bytes(900_000))).content
            return await (await session.post("/echo", data=forwarded)).read()

    assert asyncio.run(main()) == b"got got " + bytes(900_000)
    assert (told[0][0].url, told[0][0].body) == (f"{server.url}/echo?n=1", b'{"ids": [1, 2]}')
    assert told[1][1][0].body == b"got " + bytes(900_000)


def test_a_hook_is_loaded_only_with_its_client():
    code = """
import sys
from harness_lab.recorder.clients import hook_clients
hook_clients()
assert not [name for name in sys.modules if name.endswith("_client") or name == "http.client"]
import urllib.request
print(*[name for name in sys.modules if name.endswith("_client")])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["harness_lab.recorder.stdlib_client"]


@pytest.mark.parametrize(
    ("path", "body", "asks"),
    [
        ("/v1/embeddings", {"input": "a"}, True),
        ("/model/arn%3Aaws%3Abedrock%3A%3A1%3Aprofile%2Fa/converse", {"messages": []}, True),
        ("/our/gateway", {"model": "m", "messages": []}, True),
        ("/our/gateway", {"model": "m", "prompt": "a", "max_tokens": 9}, True),
        ("/v1/messages", {"to": "+1", "text": "a"}, False),
        ("/cars", {"model": "T", "prompt": True}, False),
        ("/traces", {"inputs": {"model": "m", "messages": []}}, False),
    ],
)
def test_a_model_call_is_known_by_its_route_or_its_body(path, body, asks):
    call = HttpCall(f"http://host{path}", path, {}, json.dumps(body).encode())
    assert asks_a_model(call) is asks
    assert not asks_a_model(call._replace(method="PUT"))


def test_each_response_on_a_websocket_is_a_call(told):
    def respond(connection):
        asked = [json.loads(connection.recv()) for _ in range(2)]
        for kind in ("response.created", "response.completed"):
            for event in reversed(asked):
                fields = {"stream_id": event["stream_id"], "response": {"id": event["input"]}}
                connection.send(json.dumps({"type": kind, **fields}))

    with serve(respond, "127.0.0.1", 0) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{listener.socket.getsockname()[1]}/v1/responses"
        with connect(f"ws://{address}") as connection:
            for lane in "ab":
                create = {"type": "response.create", "stream_id": lane, "input": lane * 3}
                connection.send(json.dumps(create))
            assert len(list(connection)) == 4
    assert len(told) == 2
    for lane, (call, [reply]) in zip("ab", told, strict=True):
        assert call.url == f"http://{address}"
        assert json.loads(call.body) == {"input": lane * 3, "stream": True}
        assert reply.whole
        assert reply.body.count(lane.encode() * 3) == reply.body.count(b"data: ") == 2


@pytest.mark.parametrize("name", ["httpx", "requests", "urllib", "aiohttp"])
def test_an_attached_function_is_reached_through_any_client(server, name):
    def ask(question):
        CLIENTS[name]("POST", f"{server.url}/v1/chat/completions", CHAT, got := [])
        return json.loads(b"".join(got))["choices"][0]["message"]["content"]

    bench = hl.attach(ask, cases=["Hi"])
    run = hl.run(bench.entry, "Hi")
    assert (run.output, run.findings) == ("Hello there.", ())
    assert bench.inject("model:reply", "http_500").trial.blamed == "model"


def test_a_redirect_is_no_fault_of_the_model(server):
    def ask(question):
        return by_requests("POST", f"{server.url}/old/chat/completions", CHAT, [])

    run = hl.run(hl.attach(ask, cases=["Hi"]).entry, "Hi")
    assert (run.output, run.findings) == (200, ())
