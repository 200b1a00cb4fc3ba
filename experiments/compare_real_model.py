"""Runs `compare` on a small agent over a live OpenAI-compatible server, at temperature 0.8.

Usage: python experiments/compare_real_model.py BASE_URL [CASES]
"""

import json
import random
import sys
import urllib.request

import harness_lab as hl
from harness_lab.analysis.compare.comparison import compare_runs
from harness_lab.analysis.diagnose.sides import comparable
from harness_lab.cli.report.incident_text import headline
from harness_lab.runtime.modes import mode_named
from harness_lab.sweep.bench import clean_runs


def shop(url, bug):
    @hl.layer("prompt")
    def instructions():
        return "You sell stationery." + ("" if bug == "prompt" else " Answer briefly.")

    @hl.layer("model")
    def model(messages):
        body = json.dumps({"messages": messages, "temperature": 0.8, "max_tokens": 6}).encode()
        headers = {"content-type": "application/json"}
        request = urllib.request.Request(f"{url}/chat/completions", body, headers)
        with urllib.request.urlopen(request, timeout=120) as response:
            text = json.load(response)["choices"][0]["message"]["content"]
        return {"role": "assistant", "content": text}

    @hl.layer("tool")
    def price(item):
        return random.Random(item).randint(2, 40) * (100 if bug == "tool" else 1)

    @hl.layer("context")
    def remember(messages):
        return [m for m in messages if bug != "context" or m["role"] != "assistant"]

    def agent(item):
        messages = [
            {"role": "system", "content": instructions()},
            {"role": "user", "content": f"Do you sell {item}?"},
        ]
        messages = [*messages, model(remember(messages))]
        asked = {"role": "user", "content": f"The list says {price(item)} euros. How much?"}
        return model(remember([*messages, asked]))["content"]

    return hl.Bench(agent, cases=lambda seed: ["ink", "pens", "glue", "tape", "clips"][seed % 5])


def main(url, cases=3):
    def runs(bug=None):
        found = clean_runs(shop(url, bug), mode_named("bare"), seeds=int(cases))
        return list(map(comparable, found))

    first, second = runs(), runs()
    for bug in (None, "prompt", "tool", "context"):
        new = runs(bug)
        for good in (first, first + second):
            said = [headline(incident) for incident in compare_runs(good, new).incidents]
            print(f"{bug or 'healthy'}, {len(good)} good runs: {said}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
