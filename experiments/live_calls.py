"""Live model calls of a sweep of a ten-turn agent, beside those of commit 1d11285.

    python experiments/live_calls.py [--release FOLDER]

The agent reads nine pages, one a turn, and then answers. Its model is a script that counts its own
calls. The sweeps have one case and the default modes and faults.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
RELEASE = "1d11285"

COUNTING = """
import json, os
import harness_lab as hl

def next_page(results):
    with open(os.environ["CALLS"], "a") as calls:
        calls.write(".")
    return len(results) if len(results) < 9 else None

def read_page(number: int) -> dict:
    "Reads one page of the ledger."
    return {"page": number, "total": 100 + number, "currency": "EUR"}
"""
DECLARED = """
read = hl.layer("tool", contract=dict)(read_page)

@hl.layer("context", contract=list)
def history(messages):
    return list(messages)

@hl.layer("model", costly=True, contract=dict)
def model(messages):
    results = [message for message in messages if "tool" in str(message)]
    page = next_page(results)
    return {"answer": str(results)} if page is None else {"page": page}

def agent(question):
    messages = [{"role": "user", "content": question}]
    for _ in range(15):
        reply = model(history(messages))
        if "answer" in reply:
            return reply["answer"]
        messages.append({"role": "tool", "content": json.dumps(read(reply["page"]))})

bench = hl.Bench(agent, cases=["What do the pages add up to?"])
"""
ATTACHED = """
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

def model(messages, info):
    results = [p.content for m in messages for p in m.parts if p.part_kind == "tool-return"]
    if (page := next_page(results)) is None:
        return ModelResponse([TextPart(str(results))])
    return ModelResponse([ToolCallPart("read_page", {"number": page})])

agent = Agent(FunctionModel(model), instructions="Read every page.", tools=[read_page])
bench = hl.attach(agent, cases=["What do the pages add up to?"], costly=True)
"""


def sweep(code: Path, folder: Path, *options: str) -> tuple[int, int]:
    """The calls that the model counted, and the trials."""
    (calls := folder / "calls").write_text("")
    command = [sys.executable, "-P", "-m", "harness_lab", "sweep", "agent.py:bench"]
    subprocess.run(
        [*command, "--json", "results.json", *options],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(code), "CALLS": str(calls)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return calls.stat().st_size, len(json.loads((folder / "results.json").read_text())["trials"])


def unpacked_release(folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, help="That commit, already unpacked.")
    parser.add_argument("--only", choices=["declared", "attached"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        release = arguments.release or unpacked_release(Path(name, "release"))
        for kind, source in (("declared", DECLARED), ("attached", ATTACHED)):
            if arguments.only not in (None, kind):
                continue
            (folder := Path(name, kind)).mkdir()
            (folder / "agent.py").write_text(COUNTING + source)
            then, trials_then = sweep(release, folder)
            now, trials = sweep(ROOT.resolve(), folder, "--cache", "cache")
            again, _ = sweep(ROOT.resolve(), folder, "--cache", "cache")
            print(
                f"{kind}: {then} calls in {trials_then} trials at {RELEASE}; {now} in {trials} "
                f"now, {now / then:.2f} times as many "
                f"({now / trials / (then / trials_then):.2f} for each trial); "
                f"{again} on a second run",
                flush=True,
            )


if __name__ == "__main__":
    main()
