"""A sweep of a recording: how its outcomes differ from a live model's, and what a trial costs.

Both programs have the same named steps both ways, so each trial does the same damage. The live
model is a script that reacts to what it is sent. Costs are CPU time of all processes, from one run.
"""

import argparse
import csv
import json
import os
import random
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import harness_lab as hl
from harness_lab.analysis.replay.sweeping import recorded_bench
from harness_lab.sweep.engine.results import Trial
from harness_lab.sweep.engine.score import DETECTED, SCORED

ROOT = Path(__file__).resolve().parent.parent
TABLES = ("live", "cost", "forks")
FRESH_RUNS = 3
FRESH_TRIALS = 12
BENCH = """
import {module}
import harness_lab as hl

bench = hl.attach({module}.answer, cases={module}.QUESTIONS, layers={steps})
"""


class Program(NamedTuple):
    folder: Path
    module: str
    steps: dict[str, str]

    @property
    def command(self) -> list[str]:
        return [sys.executable, f"{self.module}.py"]


PROGRAMS = {
    "shop": Program(
        ROOT / "examples/shop", "agent", {"agent.find_order": "tool", "agent.trim": "context"}
    ),
    "refunds": Program(
        ROOT / "experiments/recorded",
        "refunds",
        {"refunds.find_order": "tool", "refunds.refund": "tool", "refunds.is_allowed": "guardrail"},
    ),
}


def clerk(messages: list[Any]) -> dict[str, Any]:
    """Believes what the tools say, and words each answer differently."""
    text = json.dumps(messages)
    order = re.search(r"R\d{4}", text)
    paid, done = (re.search(rf"{key}\W+(\d[\d.]*)", text) for key in ('paid\\\\"', "refunded"))
    results = text.count('"tool_call_id"')
    if order and not results:
        name, arguments = "find_order", {"order": order[0]}
    elif order and paid and results == 1:
        name, arguments = "refund", {"order": order[0], "amount": float(paid[1])}
    else:
        said = f"You get {done[1]} euros back." if done else "I could not do that."
        opening = random.choice(["Thanks.", "Right.", "I see.", "Sorry for the wait.", "Okay."])
        return {"role": "assistant", "content": f"{opening} {said}"}
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{name}_{order[0]}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = clerk(request.get("messages"))
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choices = [{"index": 0, "message": message, "finish_reason": reason}]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "c", "choices": choices}).encode())

    def log_message(self, *_: object) -> None:
        pass


def cpu_of(*command: str) -> float:
    def so_far() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = so_far()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return so_far() - before


def swept(*words: str) -> tuple[list[Trial], float]:
    flags = ["--modes", "contract", "--json", "results.json"]
    cpu = cpu_of(sys.executable, "-m", "harness_lab", "sweep", *flags, *words)
    return hl.Results.load("results.json").trials, cpu


def key_of(trial: Trial) -> tuple[str, str, int]:
    return trial.step, trial.operator, trial.case


def live_table(name: str, program: Program, recorded: list[Trial], rows: Path | None) -> None:
    Path("live_bench.py").write_text(BENCH.format(module=program.module, steps=program.steps))
    live = {key_of(trial): trial for trial in swept("live_bench.py", "--allow-effects")[0]}
    pairs = [(live[key_of(trial)], trial) for trial in recorded if key_of(trial) in live]
    print(f"\n{name}: {len(pairs)} trials both ways, of {len(live)} live, {len(recorded)} recorded")
    print("\n| Live | Recorded | Own steps | Stand-ins | Most often |\n|---|---|---|---|---|")
    for both, _ in Counter((one.outcome, other.outcome) for one, other in pairs).most_common():
        own = [other for one, other in pairs if (one.outcome, other.outcome) == both]
        stand_ins = sum(trial.stand_in for trial in own)
        usual = " ".join(Counter(key_of(trial)[:2] for trial in own).most_common(1)[0][0])
        print(f"| {both[0]} | {both[1]} | {len(own) - stand_ins} | {stand_ins} | {usual} |")
    scored = [pair for pair in pairs if all(trial.outcome in SCORED for trial in pair)]
    noticed = Counter(tuple(trial.outcome in DETECTED for trial in pair) for pair in scored)
    print(f"\nNoticed only live: {noticed[True, False]}. Only recorded: {noticed[False, True]}.")
    if rows is not None:
        with (rows / f"{name}.csv").open("w", newline="") as file:
            table = [[*key_of(one), one.outcome, other.outcome] for one, other in pairs]
            header = ["step", "operator", "case", "live", "recorded"]
            csv.writer(file, lineterminator="\n").writerows([header, *table])


def cost_table(name: str, program: Program, trials: list[Trial], cpu: float, wall: float) -> None:
    """All that the sweep costs is charged to the trials, its clean runs and starts too."""
    fresh = min(cpu_of(*program.command) for _ in range(FRESH_RUNS))
    forked = sum(not trial.stand_in or trial.fault == "crash" for trial in trials)
    print(f"\n{name}: a fresh run {fresh:.2f} s; the sweep {cpu:.0f} s, {wall:.0f} s on the clock")
    print("\n| Charged to | Trials | CPU ms each | Share of a fresh run |\n|---|---|---|---|")
    for title, count in (("Every trial", len(trials)), ("Those that run the program", forked)):
        print(f"| {title} | {count} | {1000 * cpu / count:.0f} | {cpu / count / fresh:.3f} |")


def forks_table(name: str, program: Program, trials: list[Trial]) -> None:
    bench = recorded_bench("recording.jsonl", program.command, forks=False)
    chosen = random.Random(0).sample([t for t in trials if not t.stand_in], FRESH_TRIALS)
    alike = sum(bench.inject(t.step, t.operator, case=t.case).trial == t for t in chosen)
    print(f"\n{name}: {alike} of {len(chosen)} trials end in a new process as in a fork")


def measure(name: str, tables: list[str], rows: Path | None) -> None:
    program = PROGRAMS[name]
    shutil.copytree(program.folder, ".", dirs_exist_ok=True)
    steps = [f"--step={step}={layer}" for step, layer in program.steps.items()]
    watch = [sys.executable, "-m", "harness_lab", "watch", "-o", "recording.jsonl", *steps]
    cpu_of(*watch, "--", *program.command)
    began = time.monotonic()
    trials, cpu = swept("recording.jsonl", "--", *program.command)
    if "cost" in tables:
        cost_table(name, program, trials, cpu, time.monotonic() - began)
    if "live" in tables:
        live_table(name, program, trials, rows)
    if "forks" in tables:
        forks_table(name, program, trials)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", choices=PROGRAMS, action="append")
    parser.add_argument("--only", choices=TABLES, action="append")
    parser.add_argument("--rows", type=Path, help="a folder for each program's trials, as CSV")
    options = parser.parse_args()
    rows = options.rows and options.rows.resolve()
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{model.server_port}/v1"
        os.environ["OPENAI_API_KEY"] = "none"
        for name in options.program or PROGRAMS:
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                measure(name, options.only or list(TABLES), rows)


if __name__ == "__main__":
    main()
