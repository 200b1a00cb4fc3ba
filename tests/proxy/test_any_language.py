"""`watch --proxy` and `replay`, on real programs that are not Python."""

import json
import shutil
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from proxy.upstreams import STOCK, ScriptedModel

from harness_lab.analysis.replay.gate import Gate
from harness_lab.chat.recording.reading import read_recordings

SHOP = ["node", "shop.mjs"]
KEY = "planted.key.0042"
ASK = """
const body = {messages: [{role: "user", content: "Hello"}], stream: true};
const ask = (options) => fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`,
    {method: "POST", body: JSON.stringify(body), ...options});
"""


class Backend(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers))
        content = json.dumps({"count": STOCK.get(self.path.rpartition("/")[2])}).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET


def clerk(body, results):
    """Whoever asks first is answered last."""
    question = body["messages"][1]["content"]
    item = question.split()[2]
    if not results:
        return "Let me look.", [(f"call_{item}", "stock", {"item": item})]
    time.sleep(0.3 * (item == "ink"))
    return f"{results[0][1]} left, for ticket {question[-36:]}", []


@pytest.fixture(autouse=True)
def backend(model, monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Backend) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("BACKEND_URL", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.fixture
def watch(cli, tmp_path):
    def recorded(*command):
        done = cli("watch", "--proxy", "-o", "app.jsonl", "--", *command)
        assert done.exit_code == 0, done.stderr
        [recording] = read_recordings(tmp_path / "app.jsonl")
        return recording

    return recorded


@pytest.fixture
def replay(cli, tmp_path):
    def replayed(command, *options):
        done = cli("replay", "app.jsonl", "--json", "out.json", *options, "--", *command)
        assert done.exit_code != 2, done.stderr
        return done, json.loads((tmp_path / "out.json").read_text())["incidents"]

    return replayed


@pytest.fixture
def shop(model, watch, tmp_path, monkeypatch):
    model.script = clerk
    shutil.copy(Path(__file__).with_name("shop.mjs"), tmp_path)
    recording = watch(*SHOP)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name)
    return recording


def node(code):
    return ["node", "--input-type=module", "-e", ASK + code]


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_node_is_recorded_with_its_tools_calls_and_true_times(shop, model, backend, tmp_path):
    assert shop.program.through_proxy
    assert shop.output == ["jam answered", "ink answered"]
    assert sorted(each.event for each in shop.exchanges) == ["http"] * 4 + ["model"] * 4
    slow = max(shop.exchanges, key=lambda each: each.ended)
    assert slow.ended - slow.began >= 0.3
    assert model.seen[0][2]["Authorization"] == f"Bearer {KEY}"
    assert KEY not in (tmp_path / "app.jsonl").read_text()
    assert not any("harness" in name for _, headers in backend.seen for name in headers)


def test_a_replay_reaches_nobody_and_tells_a_prompt_edit_from_a_bug(
    shop, replay, model, backend, tmp_path
):
    ledger = (tmp_path / "ledger.txt").read_text()
    unexpected, incidents = replay(SHOP)
    assert (unexpected.exit_code, incidents) == (3, [])
    assert "ledger.txt" in unexpected.output
    assert replay(SHOP, "--update")[0].exit_code == 0
    edit(tmp_path / "shop.mjs", "Count the stock.", "Count the stock with care.")
    edit(tmp_path / "shop.mjs", "counted: count", "counted: -count")
    _, incidents = replay(SHOP)
    assert sorted(each["layer"] for each in incidents) == ["prompt", "tool"]
    [meant] = [each["id"] for each in incidents if each["layer"] == "prompt"]
    done, left = replay(SHOP, "--accept", meant)
    assert done.exit_code == 1
    assert [each["layer"] for each in left] == ["tool"]
    assert "counted" in left[0]["what"]
    assert (len(model.seen), len(backend.seen)) == (4, 4)
    assert (tmp_path / "ledger.txt").read_text() == ledger


def test_a_replaced_file_is_what_node_runs_and_its_effects_show(shop, tmp_path):
    source = tmp_path / "shop.mjs"
    other = source.read_bytes().replace(b"${item} counted", b"${item} lost")
    replayed = Gate(tmp_path / "app.jsonl", SHOP).replay.run(replaced={source: other}).recording
    assert replayed.output == shop.output
    assert "ink lost" in json.dumps(replayed.effects)
    assert b"lost" not in source.read_bytes()


def test_a_crash_has_its_line_and_is_never_taken_as_expected(shop, cli, tmp_path):
    edit(tmp_path / "shop.mjs", "return String(count);", "return count.left.over;")
    crash = Gate(tmp_path / "app.jsonl", SHOP).replay.run().recording.events[-1]
    assert (crash.raised, crash.line_that_raised) == ("TypeError", "shop.mjs:20")
    assert "crashed" in cli("replay", "app.jsonl", "--update", "--", *SHOP).stderr


def test_a_stream_and_a_cancelled_call(model, watch, replay):
    has_left = threading.Event()
    model.say = lambda headers, _: "Hello there" if "slow" not in headers else has_left.wait(20)
    command = node("""
        const losing = new AbortController();
        const slow = ask({signal: losing.signal, headers: {slow: "1"}}).catch((e) => e.name);
        await new Promise((resolve) => setTimeout(resolve, 100));
        body.messages[0].content = "Is this a safe question?";
        console.log((await (await ask()).text()).length);
        losing.abort();
        console.log(await slow);
    """)
    cancelled, streamed = watch(*command).exchanges
    has_left.set()
    assert (cancelled.cancelled, cancelled.status) == (True, None)
    assert streamed.model_reply.text == "Hello there"
    assert replay(command)[0].exit_code == 0


def test_live_asks_the_model_that_is_set_now(model, watch, cli, monkeypatch):
    watch(*node("await (await ask()).text();"))
    with ScriptedModel() as other:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", other.url)
        changed = node("body.system = 'Be brief.'; await (await ask()).text();")
        done = cli("replay", "app.jsonl", "--live", "--", *changed)
        other.shutdown()
    assert done.exit_code == 0, done.output
    assert (len(model.seen), len(other.seen)) == (1, 1)


def test_a_connection_past_the_proxy_is_never_an_all_clear(watch, replay, cli):
    command = node("""
        await (await ask()).text();
        const {hostname, port} = new URL(process.env.BACKEND_URL);
        const socket = (await import("node:net")).connect(port, hostname, () => socket.end());
        socket.on("error", () => {}).resume();
    """)
    watch(*command)
    done, _ = replay(command)
    assert done.exit_code == 3
    assert "past the proxy" in " ".join(done.stdout.split())
    assert cli("replay", "app.jsonl", "--update", "--", *command).exit_code == 2


def test_a_server_of_the_programs_own_really_runs(watch, replay):
    command = node("""
        const server = (await import("node:http")).createServer(async (_, reply) =>
            reply.end(String((await (await ask()).text()).length)));
        await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
        console.log(await (await fetch(`http://127.0.0.1:${server.address().port}`)).text());
        process.exit();
    """)
    assert [each.event for each in watch(*command).exchanges] == ["model"]
    assert replay(command)[0].exit_code == 0


def test_python_is_recorded_once_and_its_other_calls_by_http_proxy(watch, replay, backend):
    code = (
        "import os; from urllib.request import urlopen\n"
        'body = b\'{"messages": [{"role": "user", "content": "Hello"}]}\'\n'
        "print(urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', body).status)\n"
        "print(urlopen(os.environ['BACKEND_URL'] + '/stock/ink').read())\n"
    )
    command = [sys.executable, "-c", code]
    assert [each.event for each in watch(*command).exchanges] == ["model", "http"]
    assert replay(command)[0].exit_code == 0
    assert len(backend.seen) == 1


def test_a_tunnel_passes_under_watch_and_is_named_in_a_replay(watch, replay, backend):
    code = (
        "import os, http.client; from contextlib import suppress\n"
        "from urllib.request import urlopen\n"
        'body = b\'{"messages": [{"role": "user", "content": "Hello"}]}\'\n'
        "urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', body).read()\n"
        "link = http.client.HTTPConnection(os.environ['http_proxy'][7:])\n"
        "link.set_tunnel(os.environ['BACKEND_URL'][7:])\n"
        "with suppress(OSError): link.request('GET', '/stock/ink'); link.getresponse()\n"
    )
    command = [sys.executable, "-c", code]
    watch(*command)
    assert [path for path, _ in backend.seen] == ["/stock/ink"]
    done, _ = replay(command)
    assert done.exit_code == 3
    assert f"127.0.0.1:{backend.server_port}" in done.stdout


@pytest.mark.parametrize(
    ("options", "url", "message"),
    [
        (["--step", "app.trim=context"], "http://127.0.0.1:9", "do not go with --proxy"),
        ([], "http://me:hunter2@127.0.0.1:9", "OPENAI_BASE_URL: the upstream's URL may hold no"),
    ],
)
def test_bad_usage_writes_nothing(cli, monkeypatch, tmp_path, options, url, message):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    done = cli("watch", "--proxy", "-o", "app.jsonl", *options, "--", "true")
    assert done.exit_code == 2
    assert message in done.stderr
    assert not (tmp_path / "app.jsonl").exists()


def test_a_base_url_that_only_a_dotenv_file_sets_is_refused(cli, monkeypatch, tmp_path):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    (tmp_path / ".env").write_text("DEBUG=1\nexport OPENAI_BASE_URL='http://127.0.0.1:9/v1'\n")
    done = cli("watch", "--proxy", "--", "true")
    assert done.exit_code == 2
    assert ".env sets OPENAI_BASE_URL" in done.stderr


def test_a_sweep_of_another_language_breaks_what_is_served(shop, cli):
    flags = ["--faults", "drop_key,http_500", "--layers", "tool,model", "--modes", "bare"]
    done = cli("sweep", "app.jsonl", *flags, "--json", "r.json", "--", *SHOP)
    assert done.exit_code == 0, done.output
    trials = json.loads(Path("r.json").read_text())["trials"]
    outcomes = {(trial["step"], trial["outcome"]) for trial in trials}
    # The count that it lacks is posted to the audit.
    assert ("http:GET localhost", "silent_wrong") in outcomes
    assert ("model:reply", "unattributed") in outcomes
