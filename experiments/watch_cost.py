"""The CPU that recording adds to a model call with a request of about 20 kB, and to a start.

All CPU of the process counts, up to the last line being written. The model is a mock transport
of httpx, so that a server's time does not hide ours. Each figure is the median of five rounds.
"""

import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import httpx

import harness_lab as hl
from harness_lab.adapters.watching.command import RecordedCommand

URL = "http://127.0.0.1/v1/chat/completions"
HEADERS = {"authorization": "Bearer Zq81hTTv03mWpLx7Rk55", "content-type": "application/json"}
SENTENCE = "the order was sent to a customer who asked about price stock refund and delivery"
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": name, "parameters": SCHEMA}}
    for name in ("find_order", "refund", "track", "cancel", "invoice")
]


def prose(chance, letters):
    return " ".join(chance.choices(SENTENCE.split(), k=letters // 4))[:letters]


def conversation(chance, calls, instructions, question, earlier_turns=0):
    """The requests and replies of one run. All replies but the last call a tool."""
    messages = [{"role": "system", "content": prose(random.Random(0), instructions)}]
    for turn in range(2 * earlier_turns + 1):
        role = "assistant" if turn % 2 else "user"
        messages.append({"role": role, "content": prose(chance, question)})
    for number in range(calls):
        order = chance.randrange(10**6)
        function = {"name": "find_order", "arguments": json.dumps({"order": order})}
        call = {"id": f"call_{order}", "type": "function", "function": function}
        reply, finish = {"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls"
        if number == calls - 1:
            reply, finish = {"role": "assistant", "content": prose(chance, 300)}, "stop"
        request = {"model": "m", "messages": messages, "tools": TOOLS}
        completion = {"choices": [{"message": reply, "finish_reason": finish}]}
        yield json.dumps(request).encode(), json.dumps(completion).encode()
        result = json.dumps({"order": order, "total": order % 97, "note": prose(chance, 1200)})
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]


SHAPES = {
    "an agent, 10 calls a run": partial(conversation, calls=10, instructions=12000, question=200),
    "1 call a run, long instructions": partial(
        conversation, calls=1, instructions=18800, question=200
    ),
    "1 call a run, 20 kB of new text": partial(
        conversation, calls=1, instructions=200, question=18800
    ),
    "1 call a run, 41 new messages": partial(
        conversation, calls=1, instructions=200, question=420, earlier_turns=20
    ),
}


def traffic(shape, calls, seed):
    chance, exchanges = random.Random(seed), []
    while len(exchanges) < calls:
        exchanges += shape(chance)
    return exchanges


def milliseconds_a_call(exchanges, watching):
    replies = (httpx.Response(200, content=reply) for _, reply in exchanges)
    client = httpx.Client(transport=httpx.MockTransport(lambda _: next(replies)))
    start = time.process_time()
    with watching():
        for request, _ in exchanges:
            client.post(URL, content=request, headers=HEADERS)
    return (time.process_time() - start) * 1000 / len(exchanges)


def milliseconds_of_a_start(code, environment):
    def once():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, "-c", code], env=environment, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return 1000 * (sum(after[:2]) - sum(before[:2]))

    return min(once() for _ in range(15))


def starts():
    print("\n| Program | Alone | Added by the recorder |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        command = RecordedCommand([sys.executable], f"{folder}/runs.jsonl", Path(folder), {})
        for code in ("pass", "import httpx"):
            plain = milliseconds_of_a_start(code, None)
            added = milliseconds_of_a_start(code, command.environment()) - plain
            print(f"| `{code}` | {plain:.0f} ms | {added:.0f} ms |")


def calls():
    print("| Traffic | kB | Recorded | With learned checks |\n|---|---|---|---|")
    for name, shape in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            good, checks, runs = (Path(folder, f) for f in ("good.jsonl", "c.json", "runs.jsonl"))
            sample = traffic(shape, 40 * len(traffic(shape, 1, 0)), 0)
            milliseconds_a_call(sample, partial(hl.watch, good))
            learn = [sys.executable, "-m", "harness_lab", "learn", good, "-o", checks]
            subprocess.run(learn, check=True, capture_output=True)
            ways = [partial(hl.watch, runs), partial(hl.watch, runs, checks=checks)]
            rounds = []
            for seed in range(1, 6):
                exchanges = traffic(shape, 100, seed)
                plain = milliseconds_a_call(exchanges, nullcontext)
                rounds.append([milliseconds_a_call(exchanges, way) - plain for way in ways])
        size = statistics.mean(len(request) for request, _ in exchanges) / 1000
        added = (f"{statistics.median(way):.2f} ms" for way in zip(*rounds, strict=True))
        print(f"| {name} | {size:.1f} | {' | '.join(added)} |", flush=True)


if __name__ == "__main__":
    calls()
    starts()
