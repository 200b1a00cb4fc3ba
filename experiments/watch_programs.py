"""Watches one agent on each client and framework, with a bug in each layer, and compares.

Each program runs unedited under `harness-lab watch`, against a scripted server on loopback.
The kind `langchain` needs langchain-openai. Give kinds as arguments to run only those.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from proxy.upstreams import ScriptedModel
from watching.shop_bugs import BUGS, shop_model, write_app

KINDS = ["openai", "anthropic", "langgraph", "pydantic_ai", "openai_agents"]
LAB = [sys.executable, "-m", "harness_lab"]
ENV = {**os.environ, "OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}


def row(model, folder, kind, flags):
    def run(*words):
        return subprocess.run(words, cwd=folder, env=ENV, capture_output=True, text=True)

    def program(bug, *watch):
        model.seen.clear()
        done = run(*watch, sys.executable, write_app(folder, bug), kind, model.url, *flags)
        done.check_returncode()
        return done.stdout, [(path, raw) for _, path, _, raw in model.seen]

    def blamed(bug):
        program(bug, *LAB, "watch", "-o", "new.jsonl", "--")
        run(*LAB, "compare", "good.jsonl", "new.jsonl", "--json", "out.json")
        incidents = json.loads(Path(folder, "out.json").read_text())["incidents"]
        return incidents[0]["layer"] if incidents else "none"

    is_same = program(None) == program(None, *LAB, "watch", "-o", "good.jsonl", "--")
    return [" ".join([kind, *flags]), "yes" if is_same else "no", *map(blamed, (None, *BUGS))]


def main():
    model = ScriptedModel()
    model.script = shop_model
    print(f"| Program | Same bytes and output | No bug | {' | '.join(BUGS)} |\n{'|---' * 6}|")
    for kind in sys.argv[1:] or KINDS:
        for flags in ([], ["stream"]):
            with tempfile.TemporaryDirectory() as folder:
                print(f"| {' | '.join(row(model, folder, kind, flags))} |", flush=True)


if __name__ == "__main__":
    main()
