"""The memory of a watched process over 10,000 requests to a scripted server on loopback.

Half of them open a conversation that is never taken up again. The others are the turns of ten
conversations that never end, and whose histories a trimmer cuts.
"""

import sys
import tempfile
from pathlib import Path

import httpx
import psutil

import harness_lab as hl

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from proxy.upstreams import ScriptedModel


def main():
    model, histories = ScriptedModel(), [[] for _ in range(10)]
    model.say = lambda _headers, _body: "Noted."
    client = httpx.Client(base_url=model.url)
    with tempfile.TemporaryDirectory() as folder, hl.watch(Path(folder, "runs.jsonl")):
        for number in range(1, 10_001):
            history = histories[number // 2 % 10] if number % 2 else []
            history.append({"role": "user", "content": f"Note number {number}. " * 100})
            reply = client.post("/v1/chat/completions", json={"model": "m", "messages": history})
            history.append(reply.json()["choices"][0]["message"])
            del history[:-6], model.seen[:]
            if number % 1000 == 0:
                print(f"{number:6} requests: {psutil.Process().memory_info().rss >> 20} MiB")


if __name__ == "__main__":
    main()
