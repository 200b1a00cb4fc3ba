"""Learned checks on real conversations, cross-validated by customer.

Each fold runs the commands that a user would: `learn` on the other customers, then `diagnose` on
the held-out conversations as they are and with damage written into the log, and `sweep`.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from harness_lab.engine.score import SCORED
from harness_lab.faults.catalogue import operators_for
from harness_lab.faults.damage import apply_operator
from harness_lab.faults.model import FaultContext
from harness_lab.records.step import Step
from harness_lab.values.parts import part_at, replace_part
from harness_lab.values.paths import format_path
from harness_lab.values.snapshot import Snapshot

SETTINGS = {"memorized": [], "not memorized": ["--no-memorize"]}
LAYERS = ("prompt", "context", "model", "guardrail", "tool", "verify")
CHECKERS = ("guardrail", "verify")
CLASSES = {"missing and malformed": ("missing", "malformed"), "corrupt": ("corrupt",)}
PLAUSIBLE = ("change_number", "mask_string", "stale_output")
STEP = Step("log", "log", print, False)


class Trial(NamedTuple):
    layer: str
    fault: str
    operator: str
    blamed: str | None
    where: str = ""


def harness_lab(*words) -> None:
    command = [sys.executable, "-m", "harness_lab", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(done.stderr)


def write_log(path: Path, conversations) -> Path:
    """Only the messages: `learn` has to find out for itself which runs share a customer."""
    path.write_text("".join(json.dumps({"messages": c}) + "\n" for c in conversations))
    return path


def folds_of(files, count: int, together: bool):
    """Pairs of (conversations to learn from, conversations of other customers)."""
    logs = [[json.loads(line) for line in file.read_text().splitlines()] for file in files]
    for log in [[row for rows in logs for row in rows]] if together else logs:
        customers = sorted({row["customer"] for row in log})
        for fold in range(count):
            held_out = customers[fold::count]
            yield tuple(
                [row["messages"] for row in log if (row["customer"] in held_out) == side]
                for side in (False, True)
            )


def places_in(messages) -> dict[str, list[tuple]]:
    last_reply = max(at for at, m in enumerate(messages) if m["role"] == "assistant")

    def contents(role, end=None):
        return [(at, "content") for at, m in enumerate(messages[:end]) if m["role"] == role]

    arguments = [
        (at, "tool_calls", number, "function", "arguments")
        for at, message in enumerate(messages)
        for number in range(len(message.get("tool_calls") or ()))
    ]
    return {
        "prompt": contents("system"),
        "context": contents("user", last_reply),
        "model": arguments,
        "tool": contents("tool"),
    }


def damage_once(operator, messages, places, rng):
    """At a random one of the places where the operator has an effect."""
    for place in rng.sample(places, len(places)):
        earlier = [
            Snapshot(part_at(messages, other))
            for other in places
            if other < place and tool_at(messages, other) == tool_at(messages, place) is not None
        ]
        context = FaultContext(STEP, rng.getrandbits(32), (), {}, earlier)
        if damage := apply_operator(operator, part_at(messages, place), context):
            where = f"{tool_at(messages, place) or ''} {format_path(damage.path)}"
            return replace_part(messages, place, damage.value), where
    return None


def tool_at(messages, place):
    return part_at(messages, place[:-1]).get("name") if place else None


def damaged_copies(messages, rng):
    """One copy for each layer and each operator that can act on what the layer left in the log."""
    for operator in operators_for("all"):
        if operator.family == "message list":
            targets = {"prompt" if operator.name == "drop_system_message" else "context": [()]}
        else:
            targets = places_in(messages) if operator.family == "any value" else {}
        for layer, places in targets.items() if operator.fault != "crash" else ():
            if found := damage_once(operator, messages, places, rng):
                yield found[0], Trial(layer, operator.fault, operator.name, None, found[1])


def diagnoses_of(log: Path, checks: Path) -> list[dict]:
    out = log.with_name("diagnoses.json")
    harness_lab("diagnose", log, "--checks", checks, "--json", out)
    return json.loads(out.read_text())["diagnoses"]


def blamed_in(diagnosis) -> str:
    return diagnosis["layer"] or ("(nobody)" if diagnosis["detected"] else "(unnoticed)")


def in_the_log(conversations, checks: Path, seed: int) -> list[Trial]:
    rng = random.Random(seed)
    copies = [copy for messages in conversations for copy in damaged_copies(messages, rng)]
    log = write_log(checks.with_name("damaged.jsonl"), (messages for messages, _ in copies))
    found = zip(copies, diagnoses_of(log, checks), strict=True)
    return [trial._replace(blamed=blamed_in(diagnosis)) for (_, trial), diagnosis in found]


def in_the_step(conversations, checks: Path) -> list[Trial]:
    log = write_log(checks.with_name("swept.jsonl"), conversations)
    out = checks.with_name("results.json")
    only = ["--modes", "contract", "--faults", "missing,malformed,corrupt"]
    harness_lab("sweep", log, "--checks", checks, *only, "--json", out)
    return [
        Trial(t["layer"], t["fault"], t["operator"], blamed_in(as_diagnosis(t)), t["step"])
        for t in json.loads(out.read_text())["trials"]
        if t["outcome"] in SCORED
    ]


def as_diagnosis(trial) -> dict:
    return {"layer": trial["blamed"], "detected": trial["outcome"] == "unattributed"}


def rate(trials) -> str:
    right = sum(trial.blamed == trial.layer for trial in trials)
    return f"{right}/{len(trials)} ({right / len(trials):.1%})" if trials else "-"


def percent(trials) -> str:
    return f"{sum(t.blamed == t.layer for t in trials) / len(trials):.0%}" if trials else "-"


def print_table(header, rows) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print()


def print_tables(title: str, by_setting: dict[str, list[Trial]]) -> None:
    first = next(iter(by_setting.values()))
    layers = [layer for layer in LAYERS if any(trial.layer == layer for trial in first)]
    groups = {layer: [layer] for layer in layers} | {"**all**": layers}
    if set(layers) & set(CHECKERS):
        groups["all but the checkers"] = [layer for layer in layers if layer not in CHECKERS]
    print(f"### {title}\n")
    print_table(
        ["Right layer", *(f"{name}, {setting}" for name in CLASSES for setting in by_setting)],
        (
            [label]
            + [
                rate([t for t in trials if t.fault in faults and t.layer in among])
                for faults in CLASSES.values()
                for trials in by_setting.values()
            ]
            for label, among in groups.items()
        ),
    )
    print_table(
        [" + ".join(f"`{name}`" for name in PLAUSIBLE), *by_setting],
        (
            [label]
            + [
                rate([t for t in trials if t.operator in PLAUSIBLE and t.layer in groups[label]])
                for trials in by_setting.values()
            ]
            for label in ("tool", "**all**")
        ),
    )
    blamed = [*layers, *sorted({trial.blamed for trial in first} - set(layers))]
    counts = [Counter((t.layer, t.blamed) for t in trials) for trials in by_setting.values()]
    print_table(
        ["Culprit \\ blamed", *blamed],
        ([row, *(both(c[row, name] for c in counts) for name in blamed)] for row in layers),
    )
    rows = []
    for operator in operators_for("all"):
        hits = [[t for t in ts if t.operator == operator.name] for ts in by_setting.values()]
        cells = [both(percent([t for t in ts if t.layer == at]) for ts in hits) for at in layers]
        if hits[0]:
            rows.append([f"`{operator.name}`", operator.fault, len(hits[0]), *cells])
    print_table(["Operator", "Class", "Trials", *layers], rows)


def both(values) -> str:
    return " / ".join(dict.fromkeys(map(str, values)))


def cross_validate(options, setting: str) -> tuple[list[dict], list[Trial], list[Trial]]:
    healthy, logged, swept = [], [], []
    folds = folds_of(sorted(options.folder.glob("*.jsonl")), options.folds, options.together)
    with tempfile.TemporaryDirectory() as folder:
        checks, log = Path(folder, "checks.json"), Path(folder, "log.jsonl")
        for seed, (known, unseen) in enumerate(folds):
            harness_lab("learn", write_log(log, known), "-o", checks, *SETTINGS[setting])
            healthy += diagnoses_of(write_log(log, unseen), checks)
            if "log" in options.damage:
                logged += in_the_log(unseen[:: options.every], checks, seed)
            if "step" in options.damage:
                swept += in_the_step(unseen[:: options.sweep_every], checks)
    return healthy, logged, swept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds one .jsonl log for each harness")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--together", action="store_true", help="learn one file from all logs")
    parser.add_argument("--damage", default="log,step", help="any of log,step; or none")
    parser.add_argument("--every", type=int, default=1, help="damage only every Nth conversation")
    parser.add_argument("--sweep-every", type=int, default=1, help="sweep only every Nth one")
    parser.add_argument("--settings", default=",".join(SETTINGS))
    parser.add_argument("--trials", type=Path, help="also write every trial to this JSON file")
    options = parser.parse_args()

    settings = options.settings.split(",")
    outcomes = [cross_validate(options, setting) for setting in settings]
    alarms, logged, swept = (
        dict(zip(settings, column, strict=True)) for column in zip(*outcomes, strict=True)
    )

    for name, diagnoses in alarms.items():
        raised = [d for d in diagnoses if d["detected"]]
        print(f"False alarms, {name}: {len(raised)}/{len(diagnoses)}")
        for text, count in Counter(f"{d['step']}: {d['message']}" for d in raised).items():
            print(f"- {count} x {text}")
        print()
    for title, found in (("Damage in the log", logged), ("Faults in the steps", swept)):
        if found[settings[0]]:
            print_tables(title, found)
    if options.trials:
        options.trials.write_text(json.dumps({"log": logged, "step": swept}))


if __name__ == "__main__":
    main()
