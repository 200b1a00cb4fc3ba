"""A bench's run is stopped at its first effect, and a harness with none runs unhindered."""

import asyncio
import csv
import ctypes
import json
import logging
import multiprocessing
import os
import platform
import queue
import shutil
import socket
import sqlite3
import struct
import subprocess
import sys
import tempfile
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import aiohttp
import httpx
import openai
import pytest
import requests

import harness_lab as hl
from harness_lab.core.errors import UsageError


@pytest.fixture(autouse=True)
def world(tmp_path, monkeypatch):
    monkeypatch.delenv("HARNESS_LAB_ALLOW_EFFECTS", raising=False)
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/ledger.txt").write_text("start\n")
    with closing(sqlite3.connect("shop.db")) as db, db:
        db.execute("CREATE TABLE paid (amount)")
    return tmp_path


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def log_message(self, *_):
            pass

        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            served.paths.append(self.path)
            message = {"role": "assistant", "content": f"Reply number {len(served.paths)}."}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            body = json.dumps({"choices": [choice]}).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    served = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    served.paths, served.url = [], f"http://127.0.0.1:{served.server_port}"
    threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
    yield served
    served.shutdown()
    served.server_close()


def bench_that(act, layer="tool", **keywords):
    @hl.layer(layer, step="act")
    def step(amount):
        act()
        return {"amount": amount}

    return hl.Bench(step, cases=[25], **keywords)


def sweep(bench, **keywords):
    return bench.sweep(modes="contract", faults="no_output", **keywords)


def refusal(bench, **keywords):
    with pytest.raises(UsageError) as caught:
        sweep(bench, **keywords)
    return str(caught.value)


def state_of(folder):
    return {p: (p.is_file() and p.read_bytes(), p.stat().st_mode) for p in folder.rglob("*")}


def in_database(statement, name="shop.db"):
    with closing(sqlite3.connect(name)) as db, db:
        return db.execute(statement).fetchall()


def in_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def swallowing(work):
    try:
        work()
    except BaseException:
        return


def through_a_link():
    with tempfile.TemporaryDirectory() as folder:
        os.symlink(Path("data").resolve(), Path(folder, "link"))
        Path(folder, "link", "new.txt").write_text("x")


def append():
    with open("data/ledger.txt", "a") as ledger:
        ledger.write("paid\n")


EFFECTS = {
    "append": append,
    "new file": lambda: Path("new.txt").write_text("x"),
    "descriptor": lambda: os.open("data/ledger.txt", os.O_WRONLY | os.O_TRUNC),
    "remove": lambda: os.remove("data/ledger.txt"),
    "remove a tree": lambda: shutil.rmtree("data", ignore_errors=True),
    "rename": lambda: Path("data").rename("old"),
    "make a folder": lambda: os.makedirs("a/b"),
    "copy": lambda: shutil.copy("shop.db", "data"),
    "mode": lambda: os.chmod("shop.db", 0o400),
    "link": lambda: os.symlink("data", "link"),
    "through a link": through_a_link,
    "insert": lambda: in_database("INSERT INTO paid VALUES (1)"),
    "drop": lambda: in_database("DROP TABLE paid"),
    "alter": lambda: in_database("ALTER TABLE paid ADD COLUMN payee"),
    "new database": lambda: in_database("SELECT 1", "new.db"),
    "child": lambda: subprocess.run(["touch", "new.txt"], check=False),
    "shell": lambda: os.system("touch new.txt"),
    "spawn": lambda: multiprocessing.get_context("spawn").Process(target=os.getpid).start(),
    "thread": lambda: in_a_thread(lambda: swallowing(append)),
    "pool": lambda: ThreadPoolExecutor(1).submit(append).result(),
    "async thread": lambda: asyncio.run(asyncio.to_thread(append)),
    "swallowed": lambda: swallowing(append),
}


@pytest.mark.parametrize("name", EFFECTS)
def test_an_effect_is_stopped_before_it_happens(name, world):
    before = state_of(world)
    message = refusal(bench_that(EFFECTS[name]))
    assert message.startswith("step 'act' (test_effects.py, line ")
    assert "--allow-effects" in message
    assert state_of(world) == before


def scratch_work():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a/b").mkdir(parents=True)
        shutil.copy("data/ledger.txt", folder)
        Path(folder, "ledger.txt").rename(Path(folder, "a/b/c"))
        in_database("CREATE TABLE t (x)", f"{folder}/own.db")
    with tempfile.NamedTemporaryFile("w") as named, tempfile.TemporaryFile() as unnamed:
        print("x", file=named, flush=True)
        unnamed.write(b"x")


def logged():
    handler = logging.FileHandler("agent.log")
    handler.emit(logging.makeLogRecord({"msg": "called"}))
    handler.close()


def own_server():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
        listener.accept()[0] as accepted,
    ):
        client.sendall(b"ping")
        accepted.sendall(b"pong")


HARMLESS = {
    "read": lambda: Path("data/ledger.txt").read_text(),
    "folder that is there": lambda: os.makedirs("data", exist_ok=True),
    "temporary": scratch_work,
    "null device": lambda: Path(os.devnull).write_text("x"),
    "print": lambda: print("x", flush=True),
    "logger": logged,
    "select": lambda: in_database("SELECT * FROM paid"),
    "table that is there": lambda: in_database("CREATE TABLE IF NOT EXISTS paid (amount)"),
    "temporary table": lambda: in_database("CREATE TEMP TABLE t (x)"),
    "memory": lambda: in_database("CREATE TABLE t (x)", ":memory:"),
    "event loop": lambda: asyncio.run(asyncio.to_thread(len, "")),
    "own server": own_server,
    "platform": lambda: platform._Processor.from_subprocess(),
    "mock": lambda: httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200))).post(
        "http://127.0.0.1/pay"
    ),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harness_with_no_effect_needs_no_flag(name):
    results = sweep(bench_that(HARMLESS[name]))
    assert results.summary["contract"]["false_alarms"] == 0
    assert len(results.trials) == 1


@pytest.mark.parametrize("way", ["print", "csv", "bytes", "descriptor"])
def test_a_file_that_is_open_already_is_guarded_and_stays_usable(way):
    with open("data/ledger.txt", "a") as ledger:
        rows = csv.writer(ledger)
        write = {
            "print": lambda: print("paid", file=ledger),
            "csv": lambda: rows.writerow(["paid"]),
            "bytes": lambda: ledger.buffer.write(b"paid"),
            "descriptor": lambda: os.write(ledger.fileno(), b"paid"),
        }[way]
        ledger.write("before\n")
        assert "ledger.txt" in refusal(bench_that(write))
        ledger.write("after\n")
    assert Path("data/ledger.txt").read_text() == "start\nbefore\nafter\n"


def test_a_connection_that_is_open_already_is_guarded_and_stays_usable():
    def pay():
        with db:
            db.execute("INSERT INTO paid VALUES (1)")

    with closing(sqlite3.connect("shop.db")) as db:
        # The set-up leaves the statement prepared.
        assert "insert into paid" in refusal(bench_that(pay, setup=pay))
        pay()
    assert in_database("SELECT count(*) FROM paid") == [(2,)]


def test_a_write_past_the_harness_s_own_authorizer_ends_the_sweep():
    def pay():
        with db:
            db.set_authorizer(lambda *_: sqlite3.SQLITE_OK)
            db.execute("INSERT INTO paid VALUES (1)")

    with closing(sqlite3.connect("shop.db")) as db:
        assert "changed rows" in refusal(bench_that(pay))
    assert in_database("SELECT count(*) FROM paid") == [(1,)]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_worker_thread_from_before_is_guarded_and_cannot_hang_the_sweep():
    jobs, done = queue.Queue(), threading.Event()

    def serve():
        jobs.get()()
        done.set()

    sweep(bench_that(lambda: None))
    threading.Thread(target=serve, daemon=True).start()
    assert "ledger.txt" in refusal(bench_that(lambda: (jobs.put(append), done.wait())))
    assert Path("data/ledger.txt").read_text() == "start\n"


def test_a_thread_that_does_not_work_for_the_run_is_left_alone():
    asked, done = threading.Semaphore(0), threading.Event()
    threading.Thread(target=lambda: (asked.acquire(), append(), done.set()), daemon=True).start()
    assert sweep(bench_that(lambda: (asked.release(), done.wait()))).complete
    assert Path("data/ledger.txt").read_text() == "start\npaid\n"


def test_an_effect_that_only_a_fault_leads_to_is_stopped():
    price = hl.layer("context", step="price")(lambda: 25)
    bench = hl.Bench(lambda _: price() or append(), cases=[0])
    with pytest.raises(UsageError, match=r"the harness \(test_effects\.py.*ledger\.txt"):
        bench.inject("price", "no_output")
    assert Path("data/ledger.txt").read_text() == "start\n"


def test_a_set_up_may_reset_the_world_and_lend_the_run_a_folder():
    folders = []

    def set_up():
        Path("data/ledger.txt").write_text("reset\n")
        folders.append(tempfile.mkdtemp())

    def write():
        Path(folders[-1], "note.txt").write_text("x")

    bench = bench_that(write, setup=set_up, teardown=lambda: shutil.rmtree(folders.pop()))
    assert len(sweep(bench).trials) == 1


async def with_aiohttp(url, body):
    async with aiohttp.ClientSession() as session, session.post(url, json=body) as reply:
        await reply.read()


async def with_async_httpx(url, body):
    async with httpx.AsyncClient(verify=False) as client:
        await client.post(url, json=body)


CLIENTS = {
    "httpx": lambda url, body: httpx.post(url, json=body, verify=False),
    "async httpx": lambda url, body: asyncio.run(with_async_httpx(url, body)),
    "requests": lambda url, body: requests.post(url, json=body),
    "aiohttp": lambda url, body: asyncio.run(with_aiohttp(url, body)),
    "urllib": lambda url, body: urllib.request.urlopen(url, json.dumps(body).encode()).read(),
}
ASKED = {"model": "m", "messages": [{"role": "user", "content": "Hello."}]}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_model_call_is_let_through_and_counted_and_any_other_is_not(client, server):
    post = CLIENTS[client]
    results = sweep(bench_that(lambda: post(f"{server.url}/v1/chat/completions", ASKED)))
    assert results.live_calls["made"] == len(server.paths) > 3
    server.paths.clear()
    mail = bench_that(lambda: post(f"{server.url}/v1/messages", {"to": "someone"}))
    assert f"connect to 127.0.0.1 port {server.server_port}" in refusal(mail)
    assert server.paths == []


def test_the_model_s_open_connection_carries_nothing_else(server):
    with httpx.Client(base_url=server.url) as client:

        def ask_and_pay():
            client.post("/v1/chat/completions", json=ASKED)
            client.post("/pay", json={"amount": 25})

        assert "send data to" in refusal(bench_that(ask_and_pay))
    assert server.paths == ["/v1/chat/completions"]


def test_a_model_step_may_reach_its_model_in_any_way_and_change_no_file(server):
    def ask():
        requests.post(f"{server.url}/own-gateway", json={})
        subprocess.run(["true"], check=True)

    assert len(sweep(bench_that(ask, "model")).trials) == 1
    assert "ledger.txt" in refusal(bench_that(append, "model"))


class Driver:
    """Talks through the C library, as a database's driver does."""

    libc = ctypes.CDLL(None)

    def __init__(self, port):
        address = struct.pack("=H", socket.AF_INET) + struct.pack("!H4B8x", port, 127, 0, 0, 1)
        self.descriptor = self.libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0)
        self.libc.connect(self.descriptor, address, len(address))

    def pay(self):
        self.libc.send(self.descriptor, b"x", 1, 0)

    def close(self):
        self.libc.close(self.descriptor)


@pytest.fixture
def port_elsewhere():
    listen = "import socket; s = socket.create_server(('127.0.0.1', 0)); "
    listen += "print(s.getsockname()[1], flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", listen], **pipes) as child:
        yield int(child.stdout.readline())
        child.kill()


def test_a_driver_written_in_c_shows_by_its_socket(port_elsewhere):
    payments = []

    def pay_once():
        with closing(Driver(port_elsewhere)) as driver:
            payments.append(driver.pay())

    assert "connected to 127.0.0.1" in refusal(bench_that(pay_once))
    assert payments == []
    assert len(sweep(bench_that(pay_once, "model")).trials) == 1
    with closing(Driver(port_elsewhere)) as driver:
        assert "sent data to 127.0.0.1" in refusal(bench_that(driver.pay))


def test_a_file_that_a_driver_written_in_c_changes_ends_the_sweep():
    def pay():
        descriptor = Driver.libc.open(b"data/ledger.txt", os.O_RDWR | os.O_APPEND)
        Driver.libc.write(descriptor, b"paid", 4)
        Driver.libc.close(descriptor)

    assert "ledger.txt, through a driver" in refusal(bench_that(pay))
    assert Path("data/ledger.txt").read_text() == "start\npaid"


BENCH = """
import harness_lab as hl

@hl.layer("tool", contract=dict)
def pay(amount):
    with open("data/ledger.txt", "a") as ledger:
        print(amount, file=ledger)
    return {"paid": amount}

bench = hl.Bench(pay, cases=list(range(1, 12)))
"""


@pytest.mark.parametrize(
    "words",
    [
        "sweep --html page.html",
        "sweep --workers 2",
        "check --baseline baseline.json --update",
        "inject --step pay",
        "hunt --trials 5",
        "hunt --trials 5 --workers 2",
        "advise",
        "learn -o checks.json",
        "record -o runs.jsonl",
        "steps",
    ],
)
def test_every_command_that_repeats_a_case_stops(words, cli):
    Path("paying.py").write_text(BENCH)
    command, *options = words.split()
    result = cli(command, "paying.py", *options)
    assert "step 'pay' (paying.py, line 6) tried to write to" in result.stderr
    assert result.exit_code == 2
    assert Path("data/ledger.txt").read_text() == "start\n"


def test_diagnose_runs_each_case_once_as_it_is(cli):
    Path("paying_once.py").write_text(BENCH)
    assert cli("diagnose", "paying_once.py").exit_code == 0
    assert len(Path("data/ledger.txt").read_text().splitlines()) == 12


def test_effects_are_allowed_by_flag_keyword_or_variable(cli, monkeypatch):
    Path("allowed.py").write_text(BENCH)
    words = ["sweep", "allowed.py", "--faults", "no_output", "--workers", "1"]
    assert cli(*words, "--allow-effects").exit_code == 0
    assert cli(*words).exit_code == 2
    assert sweep(bench_that(append, allow_effects=True)).trials
    assert sweep(hl.attach(bench_that(append).entry, cases=[1], allow_effects=True)).trials
    monkeypatch.setenv("HARNESS_LAB_ALLOW_EFFECTS", "1")
    assert sweep(bench_that(append)).trials


@pytest.mark.parametrize("layer", ["model", "verify"])
@pytest.mark.parametrize("requests_a_step", [1, 3])
def test_the_cap_counts_each_request_once(layer, requests_a_step, server):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none")

    def ask():
        for _ in range(requests_a_step):
            client.chat.completions.create(**ASKED)

    assert not sweep(bench_that(ask, layer), max_live_calls=4).complete
    assert len(server.paths) == 4


def test_the_cap_counts_a_model_that_sends_no_request():
    calls = []
    assert not sweep(bench_that(lambda: calls.append(1), "model"), max_live_calls=2).complete
    assert len(calls) == 2


def test_a_cap_that_cannot_be_held_is_refused(server):
    child = bench_that(lambda: subprocess.run(["touch", "ran"], check=True), allow_effects=True)
    assert "--max-live-calls could not count" in refusal(child, max_live_calls=9)
    assert not Path("ran").exists()
    unknown = bench_that(lambda: requests.post(f"{server.url}/ask", json={}), allow_effects=True)
    assert "cannot be held" in refusal(unknown, max_live_calls=9)
    assert len(server.paths) == 1
