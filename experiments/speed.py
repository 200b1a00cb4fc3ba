"""What a trial, a log and a step cost in CPU time, as ratios from one run.

A shared machine's speed drifts, so the two sides of each ratio take turns, and the median of the
rounds is given. The last release comes from git.
"""

import argparse
import functools
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from statistics import median
from typing import NamedTuple

import harness_lab as hl

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "fb1f63b"
TABLES = ("trial", "logs", "length", "start", "step")
TRIALS_PER_SEED = 60
FEW, MANY = 10, 260
# About as long a run as a sweep, since a shorter one is likelier to fall in a quiet moment.
PLAIN_SEEDS = 800


class Usage(NamedTuple):
    cpu: float
    megabytes: int


def usage_of(code: Path, folder: Path, *arguments: object) -> Usage:
    return python_usage(code, folder, "-m", "harness_lab", *arguments)


def python_usage(code: Path, folder: Path, *arguments: object) -> Usage:
    """Of one process. Its modules are compiled once, as those of an installed package are."""
    variables = {**os.environ, "PYTHONPATH": str(code), "PYTHONPYCACHEPREFIX": f"{folder}/compiled"}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-P", *map(str, arguments)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=variables, cwd=folder, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"failed: {' '.join(command)}")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024)


def unpack_release(folder: Path) -> Path:
    (code := folder / "release").mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
    return code


def ratios(costs: list[float], others: list[float]) -> str:
    each = [cost / other for cost, other in zip(costs, others, strict=True)]
    return f"{median(each):.2f} | {min(each):.2f} to {max(each):.2f}"


def cpu_of_trial(code: Path, folder: Path) -> float:
    sweep = ("sweep", "checkout", "--modes=bare,contract,full")
    few, many = (usage_of(code, folder, *sweep, f"--seeds={n}").cpu for n in (FEW, MANY))
    return (many - few) / ((MANY - FEW) * TRIALS_PER_SEED)


def cpu_of_plain_trial(script: Path) -> float:
    run = runpy.run_path(str(script))["seconds_per_trial"]
    began = time.process_time()
    run(PLAIN_SEEDS)
    return (time.process_time() - began) / (PLAIN_SEEDS * TRIALS_PER_SEED)


def trial_table(sides: dict[str, Path], folder: Path, scripts: list[Path], rounds: int) -> None:
    measures = {s.name: functools.partial(cpu_of_plain_trial, s) for s in scripts}
    for name, code in sides.items():
        usage_of(code, folder, "sweep", "checkout")
        measures[name] = functools.partial(cpu_of_trial, code, folder)
    taken = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    costs = {name: [each[name] for each in taken] for name in measures}
    for script in scripts:
        print(
            f"\n| One checkout trial | CPU µs | Times `{script.name}` | Range |\n|---|---|---|---|"
        )
        for name in (script.name, *sides):
            cost = median(costs[name]) * 1e6
            print(f"| {name} | {cost:.0f} | {ratios(costs[name], costs[script.name])} |")


def side_by_side(
    title: str, sides: dict[str, Path], folder: Path, commands: dict[str, tuple], rounds: int
) -> None:
    taken = [
        {name: usage_of(code, folder, *commands[name]).cpu for name, code in sides.items()}
        for _ in range(rounds)
    ]
    now, old = ([each[name] for each in taken] for name in ("now", "release"))
    print(f"| {title} | {median(old):.2f} | {median(now):.2f} | {ratios(now, old)} |", flush=True)


def log_table(sides: dict[str, Path], folder: Path, log: Path, swept: int, rounds: int) -> None:
    """Today's checks and operators are more than the release's, so both sets are timed."""
    lines = log.read_text(encoding="utf-8").splitlines()
    some = lines[:: max(1, len(lines) // swept)][:swept]
    (folder / "some.jsonl").write_text("\n".join(some), encoding="utf-8")
    for name, code in sides.items():
        usage_of(code, folder, "learn", log, "-o", f"{name}.json")
    sweep = ("sweep", "some.jsonl")

    def trials_of(name: str, *options: str) -> list[dict]:
        usage_of(sides[name], folder, *sweep, *options, "--json=swept.json")
        return json.loads((folder / "swept.json").read_text(encoding="utf-8"))["trials"]

    released = trials_of("release")
    alike = f"--faults={','.join(sorted({trial['operator'] for trial in released}))}"
    print("\n| Command | Release, CPU s | Now | Ratio | Range |\n|---|---|---|---|---|")
    for title, file in (("the release's checks", "release.json"), ("its own checks", "{}.json")):
        commands = {name: ("diagnose", log, f"--checks={file.format(name)}") for name in sides}
        side_by_side(f"`diagnose`, {len(lines)} runs, {title}", sides, folder, commands, rounds)
    for title, options in (("the release's operators", (alike,)), ("its own operators", ())):
        counts = f"{len(released):,} and {len(trials_of('now', *options)):,} trials"
        commands = {"release": sweep, "now": (*sweep, *options)}
        side_by_side(
            f"`sweep`, {len(some)} runs, {title}: {counts}", sides, folder, commands, rounds
        )


def write_conversation(path: Path, turns: int) -> None:
    messages: list[dict] = [{"role": "system", "content": "You answer questions about parcels."}]
    for n in range(turns // 2):
        asked = json.dumps({"parcel": n})
        call = {"id": f"c{n}", "type": "function", "function": {"name": "find", "arguments": asked}}
        messages += [
            {"role": "user", "content": f"Has parcel {n} left?"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": asked},
            {"role": "assistant", "content": f"Parcel {n} is on its way."},
        ]
    path.write_text(json.dumps({"messages": messages}), encoding="utf-8")


def length_table(folder: Path) -> None:
    lengths = (500, 1000, 2000)
    for turns in (60, *lengths):
        write_conversation(log := folder / f"{turns}.jsonl", turns)
        text = log.read_text(encoding="utf-8")
        (folder / f"changed-{turns}.jsonl").write_text(text.replace("You answer", "Answer"))
        # Checks that were learned from one task hold few rules.
        customers = range(12 if turns == 60 else 5)
        tasks = (text.replace("Has parcel", f"I am customer {n}. Has parcel") for n in customers)
        (folder / f"tasks-{turns}.jsonl").write_text("\n".join(tasks))
    usage_of(ROOT, folder, "learn", "tasks-60.jsonl", "-o", "parcels.json")
    print("\n| CPU s and MB, by turns |", " | ".join(f"{n:,}" for n in lengths), "|")
    print("|---|---|---|---|")
    for command in (
        "diagnose LOG",
        "diagnose LOG --checks parcels.json",
        "record LOG -o traces.jsonl",
        "compare LOG changed-LOG",
        "learn tasks-LOG -o LOG.checks.json",
        "sweep LOG --layers tool --faults no_output",
        "sweep LOG --layers context --faults drop_head",
    ):
        used = [
            usage_of(ROOT, folder, *command.replace("LOG", f"{n}.jsonl").split()) for n in lengths
        ]
        cells = " | ".join(f"{cpu:.1f}, {size}" for cpu, size in used)
        print(f"| `{command}` | {cells} |", flush=True)


def body(rows):
    return rows


@functools.wraps(body)
def wrapper(*args, **kwargs):
    return body(*args, **kwargs)


def best_of(action, number: int) -> float:
    return min(timeit.repeat(action, timer=time.process_time, number=number, repeat=15)) / number


def step_table() -> None:
    rows = [{"qty": float(n), "price": n + 0.99} for n in range(6)]
    step = hl.layer("context", contract=list[dict[str, float]])(body)

    def repeated(function):
        return lambda case: [function(case) for _ in range(100)]

    wrapped, stepped = repeated(wrapper), repeated(step)
    costs = {
        "a do-nothing wrapper": best_of(lambda: wrapped(rows), 500),
        "a step outside a run": best_of(lambda: stepped(rows), 500),
        "a step in `contract` mode, 6 rows in and out": best_of(lambda: hl.run(stepped, rows), 20),
    }
    print("\n| One call of | CPU µs | Times the wrapper |\n|---|---|---|")
    for name, cost in costs.items():
        print(f"| {name} | {cost * 1e4:.2f} | {cost / costs['a do-nothing wrapper']:.1f} |")


def start_table(sides: dict[str, Path], folder: Path, rounds: int) -> None:
    starts = {
        "python -c pass": ("-c", "pass"),
        "import harness_lab": ("-c", "import harness_lab"),
        "from harness_lab import layer": ("-c", "from harness_lab import layer"),
        "harness-lab --help": ("-m", "harness_lab", "--help"),
    }
    print("\n| Start | Release, CPU ms | Now |\n|---|---|---|")
    for title, words in starts.items():
        taken = [
            [python_usage(sides[name], folder, *words).cpu for name in ("release", "now")]
            for _ in range(3 * rounds)
        ]
        old, now = (median(costs) * 1e3 for costs in zip(*taken, strict=True))
        print(f"| `{title}` | {old:.0f} | {now:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TABLES, action="append")
    parser.add_argument("--log", type=Path, help="real conversations, one to a line")
    parser.add_argument("--swept", type=int, default=6, help="how many of them to sweep")
    parser.add_argument("--yardstick", type=Path, help="another script like plain_checkout.py")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    tables = options.only or TABLES
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sides = {"now": ROOT, "release": unpack_release(folder)}
        if "trial" in tables:
            scripts = [ROOT / "experiments" / "plain_checkout.py", options.yardstick]
            trial_table(sides, folder, list(filter(None, scripts)), options.rounds)
        if "logs" in tables and options.log:
            log_table(sides, folder, options.log.resolve(), options.swept, options.rounds)
        if "length" in tables:
            length_table(folder)
        if "start" in tables:
            start_table(sides, folder, options.rounds)
    if "step" in tables:
        step_table()


if __name__ == "__main__":
    main()
