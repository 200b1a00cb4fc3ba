"""Learned checks on real logs. Each run is judged by rules that were learned on other tasks.

It counts false alarms, also after a change of model, and writes damage into copies of the held-back
runs. Error texts and masks are worded as no check and no operator words them.
"""

import argparse
import json
import random
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import yaml

from harness_lab.adapters.conversation.assembly import conversation_bench
from harness_lab.analysis.bench_learning import HealthyRunFilter
from harness_lab.analysis.diagnose.logged import logged_runs
from harness_lab.analysis.learn.mining import learn_from
from harness_lab.chat.logs.log_format import LoggedChat
from harness_lab.core.files.writing import write_json
from harness_lab.core.records.step import Step
from harness_lab.core.values.notation import read_text
from harness_lab.core.values.parts import embedded_json, part_at, replace_part
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.runtime.modes import MODES
from harness_lab.sweep.bench import clean_runs
from harness_lab.sweep.faults.catalogue import operators_for
from harness_lab.sweep.faults.damage import apply_operator
from harness_lab.sweep.faults.model import FaultContext

STEP = Step("log", "log", print, False)
ERRORS = (
    "The upstream host went away before it answered.",
    "Sorry, we could not complete that right now",
    "quota used up for this billing period",
    "Dienst vorübergehend nicht erreichbar",
    "E1042 backend pool drained",
)
MASKS = ("[withheld]", "<private>", "~~~~~~", "■■■■", "(omitted)")
# A lost, null or retyped field, and a cut or re-encoded value: in a result or in arguments.
STRUCTURAL = ("drop_key", "null_field", "retype", "print_as_text", "encode_twice", "cut_whole")


class Trial(NamedTuple):
    layer: str
    fault: str
    operator: str
    # Damage to a system prompt that is the same in every run, which is too easy to count.
    is_apart: bool
    blamed: str | None = None
    message: str = ""


def operators():
    """The catalogue's, with other words for those that write a phrase."""
    for operator in operators_for("all"):
        if operator.name == "error_text_as_summary":
            summary = operator.damage
            yield replace(operator, damage=lambda m, c, old=summary: reworded(old(m, c), m, c))
        elif words := {"error_text_as_data": ERRORS, "mask_string": MASKS}.get(operator.name):
            yield replace(operator, damage=lambda _, c, words=words: c.rng.choice(words))
        elif operator.fault != "crash" and operator.family in ("any value", "message list"):
            yield operator


def reworded(damaged, messages, context):
    return [m if m in messages else {**m, "content": context.rng.choice(ERRORS)} for m in damaged]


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


def tool_at(messages, place):
    return part_at(messages, place[:-1]).get("name") if place else None


def as_json(value):
    """Operators enter JSON text, so YAML and reprs are damaged as JSON and written back."""
    notation, data = read_text(value) if isinstance(value, str) else ("text", value)
    return notation, json.dumps(data) if notation in ("yaml", "python") else value


def written_back(notation, original, before, damaged):
    if notation not in ("yaml", "python") or not isinstance(damaged, str):
        return damaged
    if (data := embedded_json(damaged)) is not None:
        return as_yaml(data) if notation == "yaml" else repr(data)
    is_cut = damaged and before.startswith(damaged)
    return original[: max(1, len(original) * len(damaged) // len(before))] if is_cut else damaged


def as_yaml(data) -> str:
    return yaml.dump(data, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True).strip()


def damage_once(operator, messages, places, rng):
    """At a random one of the places where the operator has an effect."""
    for place in rng.sample(places, len(places)):
        earlier = [
            Snapshot(as_json(part_at(messages, other))[1])
            for other in places
            if other < place and tool_at(messages, other) == tool_at(messages, place) is not None
        ]
        original = part_at(messages, place)
        notation, value = as_json(original)
        context = FaultContext(STEP, rng.getrandbits(32), (), {}, earlier)
        if damage := apply_operator(operator, value, context):
            damaged = written_back(notation, original, value, damage.value)
            name = operator.name
            if name == "cut_text" and notation != "text" and not damage.path:
                name = "cut_whole"
            if damaged != original:
                return replace_part(messages, place, damaged), name
    return None


def damaged_copies(row, rng, prompt_is_constant: bool):
    """One copy for each layer and each operator that can act on what the layer left in the log."""
    messages = row["messages"]
    for operator in operators():
        targets = places_in(messages)
        if operator.family == "message list":
            targets = {"prompt" if operator.name == "drop_system_message" else "context": [()]}
        for layer, places in targets.items():
            if found := damage_once(operator, messages, places, rng):
                trial = Trial(
                    layer, operator.fault, found[1], layer == "prompt" and prompt_is_constant
                )
                yield {**row, "messages": found[0]}, trial


def in_yaml(row):
    def converted(message):
        data = embedded_json(message["content"] or "") if message["role"] == "tool" else None
        return message if data is None else {**message, "content": as_yaml(data)}

    return {**row, "messages": list(map(converted, row["messages"]))}


def conversations(rows):
    return [LoggedChat(row["messages"], {"task": task_of(row)}) for row in rows]


def task_of(row):
    return row.get("task", row.get("customer"))


def learn(rows, checks: Path) -> tuple[set[int], float]:
    """Writes the checks file. Gives the runs that `learn` lists, and the alarms that it expects."""
    run_filter, bench = HealthyRunFilter(), conversation_bench(conversations(rows))
    learned = learn_from(
        run_filter.gather(clean_runs(bench, MODES["contract"], seed=None, seeds=0))
    )
    write_json(checks, learned.to_document())
    return {*run_filter.faulty, *(breach.run for breach in learned.odd)}, learned.estimate.rate


def diagnoses(rows, checks: Path):
    runs = logged_runs(conversations(rows), MODES["contract"], str(checks)) if rows else ()
    return [case.run.diagnosis for case in runs]


def folds_of(rows, options):
    """Pairs of runs to learn from and runs to judge."""
    tasks = sorted({task_of(row) for row in rows})
    for fold in range(options.folds):
        held_back = tasks[fold :: options.folds]
        known = [task for task in tasks if task not in held_back]
        known = random.Random(fold).sample(known, min(len(known), options.tasks or len(known)))
        yield tuple([r for r in rows if task_of(r) in side] for side in (known, held_back))


def with_dirt(rows, share: float, rng):
    dirty = set(rng.sample(range(len(rows)), round(share * len(rows))))
    return dirty, [
        rng.choice(list(damaged_copies(row, rng, False)))[0] if at in dirty else row
        for at, row in enumerate(rows)
    ]


def rate(hits) -> str:
    hits = list(hits)
    return f"{sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.1%})" if hits else "-"


def measure(rows, options, checks: Path, dirt: float = 0):
    """Gives the diagnoses of healthy runs, the trials, and what `learn` said: whether it listed
    each dirty and each clean run, and the rate of alarms that it expected."""
    healthy, trials, said = [], [], defaultdict(list)
    constant = len({str(row["messages"][0]) for row in rows}) == 1
    for seed, (known, unseen) in enumerate(folds_of(rows, options)):
        dirty, known = with_dirt(known, dirt, random.Random(seed))
        named, expected = learn(known, checks)
        if options.remove_listed:
            _, expected = learn([row for at, row in enumerate(known) if at not in named], checks)
        said["expected"].append(expected)
        for at in range(len(known)):
            said["dirty" if at in dirty else "clean"].append(at in named)
        healthy += (found := diagnoses(unseen, checks))
        quiet = [
            row for row, diagnosis in zip(unseen, found, strict=True) if not diagnosis.detected
        ]
        rng = random.Random(seed)
        chosen = rng.sample(quiet, min(len(quiet), options.damaged))
        copies = [copy for row in chosen for copy in damaged_copies(row, rng, constant)]
        found = diagnoses([row for row, _ in copies], checks)
        trials += [
            trial._replace(blamed=diagnosis.layer, message=diagnosis.message)
            for (_, trial), diagnosis in zip(copies, found, strict=True)
        ]
    return healthy, trials, said


def after_a_change_of_model(rows, options, checks: Path):
    """Learns on one family of models, and judges the others on other tasks."""
    families = sorted({row.get("model", "")[:3] for row in rows})
    for family in families if len(families) > 1 else ():
        for known, unseen in folds_of(rows, options):
            known = [row for row in known if row["model"].startswith(family)]
            if len({task_of(row) for row in known}) >= 5:
                learn(known, checks)
                yield from diagnoses(
                    [r for r in unseen if not r["model"].startswith(family)], checks
                )


def print_row(name: str, healthy, trials, changed, said) -> None:
    last = rate(said["dirty"] or (d.detected for d in changed))
    last += f" | {rate(said['clean'])} | {fmean(said['expected']):.1%}"
    counted = [trial for trial in trials if not trial.is_apart]
    in_traffic = [trial for trial in counted if trial.layer in ("model", "tool")]
    columns = (
        [trial for trial in counted if trial.fault != "corrupt"],
        [trial for trial in counted if trial.fault == "corrupt"],
        [trial for trial in in_traffic if trial.fault != "corrupt"],
        [trial for trial in in_traffic if trial.fault == "corrupt"],
        [trial for trial in in_traffic if trial.operator in STRUCTURAL],
        [trial for trial in trials if trial.is_apart],
    )
    right = (rate(trial.blamed == trial.layer for trial in column) for column in columns)
    print(
        f"| {name} | {rate(d.detected for d in healthy)} | {' | '.join(right)} | {last} |",
        flush=True,
    )


def print_details(diagnosed, trials) -> None:
    alarms = Counter(f"{d.step}: {d.message[:220]}" for d in diagnosed if d.detected)
    for text, count in alarms.items():
        print(f"    {count} x {text}")
    cells = defaultdict(list)
    for trial in trials:
        cells[trial.layer, trial.operator].append(trial.blamed)
    weak = (
        f"{layer} {name} {dict(Counter(blamed))}"
        for (layer, name), blamed in sorted(cells.items())
        if set(blamed) != {layer}
    )
    print("   ", "; ".join(weak))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, nargs="+", help="one .jsonl log for each harness")
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--damaged", type=int, default=3, help="runs to damage in each fold")
    parser.add_argument("--tasks", type=int, help="learn from at most so many tasks")
    parser.add_argument("--yaml", action="store_true", help="write JSON results as YAML")
    parser.add_argument("--dirt", type=float, default=0, help="damage this share of the known runs")
    parser.add_argument("--remove-listed", action="store_true", help="learn again without odd runs")
    parser.add_argument("--details", action="store_true", help="list alarms and weak operators")
    options = parser.parse_args()
    last = "Dirty runs listed" if options.dirt else "False alarms, other model"
    last += " | Clean runs listed | Expected alarms"
    classes = "Missing, malformed | Corrupt | The first in results and arguments | The second"
    print(f"| Set | False alarms | {classes} | Structure | Prompt | {last} |")
    pooled = [], [], [], defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        checks = Path(folder, "checks.json")
        for log in options.logs:
            rows = [json.loads(line) for line in log.read_text().splitlines()]
            rows = list(map(in_yaml, rows)) if options.yaml else rows
            healthy, trials, said = measure(rows, options, checks, options.dirt)
            changed = [] if options.dirt else list(after_a_change_of_model(rows, options, checks))
            print_row(log.stem, healthy, trials, changed, said)
            if options.details:
                print_details(healthy + changed, trials)
            for pool, own in zip(pooled, (healthy, trials, changed), strict=False):
                pool.extend(own)
            for key, values in said.items():
                pooled[-1][key] += values
    print_row("All", *pooled)


if __name__ == "__main__":
    main()
