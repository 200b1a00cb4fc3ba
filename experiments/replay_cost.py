"""The CPU of a replayed call, beside a bare client's and vcrpy's. Needs `pip install vcrpy`.

The client is httpx, and asks in conversations of five calls with requests of about 3 kB. Bare, it
asks a server in another process, whose time does not count. For a replay, ours does: reading the
files, serving and comparing, less that of a replay of five calls. Each is the least of 3 rounds.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CALLS_A_CONVERSATION = 5
SIZES = (200, 2000)
# Its cost for each call grows with the recording, so the larger one would take hours.
MOST_FOR_VCRPY = 200
ROUNDS = 3
WORDS = "the order was sent to a customer who asked about price stock refund and delivery"


def prose(chance, words):
    return " ".join(chance.choices(WORDS.split(), k=words))


def converse(url, calls, cassette=None):
    """The program that is measured. It gives its milliseconds on standard error."""
    import httpx

    surroundings = nullcontext()
    if cassette:
        import vcr

        surroundings = vcr.use_cassette(cassette, match_on=["method", "uri", "body"])
    chance, client = random.Random(0), httpx.Client(base_url=url, verify=False)
    instructions = {"role": "system", "content": prose(chance, 300) + os.environ.get("EDIT", "")}
    # The first call imports what it needs.
    httpx.Client(verify=False, transport=httpx.MockTransport(lambda _: httpx.Response(200))).get(
        url
    )
    start = time.process_time()
    with surroundings:
        for _ in range(int(calls) // CALLS_A_CONVERSATION):
            messages = [instructions]
            for _ in range(CALLS_A_CONVERSATION):
                messages.append({"role": "user", "content": prose(chance, 30)})
                reply = client.post(
                    "/v1/chat/completions", json={"model": "m", "messages": messages}
                )
                messages.append(reply.json()["choices"][0]["message"])
    print(1000 * (time.process_time() - start), file=sys.stderr)


class Model(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        message = {"role": "assistant", "content": prose(random, 40)}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def milliseconds_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return float(done.stderr.split()[-1])


def replayed(recording, command, incidents):
    """The milliseconds of the program, and ours."""
    from harness_lab.analysis.replay.gate import Gate

    start = time.process_time()
    verdict = Gate(recording, command).check()
    ours = 1000 * (time.process_time() - start)
    if len(verdict.comparison.incidents) != incidents or verdict.comparison.not_judged:
        raise SystemExit(f"the replay went otherwise: {verdict.comparison.to_dict()}")
    return float(verdict.replayed.errors.split()[-1]), ours


def measured(url, calls, folder):
    command = [sys.executable, __file__, url, str(calls)]
    recording, cassette = str(folder / f"{calls}.jsonl"), str(folder / f"{calls}.yaml")
    for words in (["watch", "-o", recording], ["replay", recording, "--update"]):
        ours = [sys.executable, "-m", "harness_lab", *words, "--", *command]
        subprocess.run(ours, capture_output=True, check=True)
    row = {"bare": min(milliseconds_of(*command) for _ in range(ROUNDS))}
    rounds = [replayed(recording, command, incidents=0) for _ in range(ROUNDS)]
    row["program"], row["ours"] = map(min, zip(*rounds, strict=True))
    os.environ["EDIT"] = " Be brief."
    row["edited"] = sum(replayed(recording, command, incidents=1))
    del os.environ["EDIT"]
    if calls == MOST_FOR_VCRPY:
        milliseconds_of(*command, cassette)
        row["vcrpy"] = milliseconds_of(*command, cassette)
    return row


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    print(
        "| Calls | Bare | Replayed: program + ours | More than bare | After a prompt edit | vcrpy |"
    )
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        start = measured(url, CALLS_A_CONVERSATION, Path(folder))["ours"]
        for calls in SIZES:
            row = measured(url, calls, Path(folder))
            row["ours"] -= start
            row["more"] = row["program"] + row["ours"] - row["bare"]
            ms = {name: f"{total / calls:.2f} ms" for name, total in row.items()}
            cells = ms["bare"], f"{ms['program']} + {ms['ours']}", ms["more"], ms["edited"]
            print(f"| {calls} | {' | '.join(cells)} | {ms.get('vcrpy', 'not run')} |", flush=True)


if __name__ == "__main__":
    converse(*sys.argv[1:]) if sys.argv[1:] else main()
