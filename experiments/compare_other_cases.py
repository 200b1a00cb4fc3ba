"""Measures `compare` on other cases: false incidents, planted bugs, models, public bugs, speed.

Usage: python experiments/compare_other_cases.py FOLDER [PART...]

FOLDER has logs in JSON Lines under `data/conversations/` and `data/logs/`, and `bugs/` with benches
that break under BUG=1.
The parts are healthy, planted, held-back, pairs, models, few, bugs and speed. Default: all.
"""

import copy
import json
import os
import random
import runpy
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import cycle, islice, permutations
from pathlib import Path
from typing import Any

from planted_bugs import BUILT_ON, HELD_BACK, Bug

from harness_lab.analysis.compare.drift.survey import Description, Survey, describe
from harness_lab.analysis.compare.incident import Incident
from harness_lab.analysis.compare.other_cases import incidents_between, incidents_in
from harness_lab.analysis.diagnose.logged import logged_runs
from harness_lab.chat.logs.conversations import log_in
from harness_lab.core.records.run import Run
from harness_lab.runtime.modes import MODES
from harness_lab.sweep.bench import clean_runs

MODE = MODES["contract"]
HEALTHY_SPLITS = 40
PLANTED_SPLITS = 1
PAIRS_A_SET = 4
FEWEST_TASKS = 12
# The most messages in a conversation that is timed.
SHORT = 5


def runs_of(lines: Iterable[Any]) -> Iterator[Run]:
    return (case.run for case in logged_runs(log_in(enumerate(lines), "log"), MODE, None))


def described(lines: list[Any]) -> list[Description]:
    return [describe(run, None, frozenset()) for run in runs_of(lines)]


def compared(good: Iterable[Description], new: Iterable[Description]) -> list[Incident] | None:
    survey = Survey()
    for side, is_new in ((good, False), (new, True)):
        for description in side:
            survey.add(description, new=is_new)
    return incidents_in(survey)


class LogSet:
    def __init__(self, path: Path) -> None:
        self.name = path.stem
        self.lines = [json.loads(line) for line in path.read_text().splitlines()]
        self.tasks = [line.get("task", line.get("customer")) for line in self.lines]
        used = {
            (call["function"]["name"], task)
            for line, task in zip(self.lines, self.tasks, strict=True)
            for message in line["messages"]
            for call in message.get("tool_calls") or ()
        }
        self.tool = Counter(name for name, _ in sorted(used)).most_common(1)[0][0]

    @cached_property
    def healthy(self) -> list[Description]:
        return described(self.lines)

    def split(self, seed: object) -> tuple[list[int], list[int]]:
        tasks = sorted(set(self.tasks))
        good = set(random.Random(f"{self.name} {seed}").sample(tasks, len(tasks) // 2))
        runs = range(len(self.lines))
        return [r for r in runs if self.tasks[r] in good], [
            r for r in runs if self.tasks[r] not in good
        ]

    def planted(self, bugs: list[Bug], seed: object) -> tuple[bool, list[Incident] | None]:
        """Whether the bugs changed any run, and the incidents."""
        good, new = self.split(seed)
        lines = {run: copy.deepcopy(self.lines[run]) for run in new}
        for bug in bugs:
            for run in random.Random(f"{seed}").sample(new, round(len(new) * bug.share)):
                bug.plant(lines[run]["messages"], self.tool)
        changed = {run: line for run, line in lines.items() if line != self.lines[run]}
        if not changed:
            return False, []
        broken = dict(zip(changed, described(list(changed.values())), strict=True))
        after = (broken.get(run, self.healthy[run]) for run in new)
        return True, compared((self.healthy[run] for run in good), after)


@cache
def sets_in(folder: Path) -> list[LogSet]:
    files = (
        file for name in ("conversations", "logs") for file in folder.glob(f"data/{name}/*.jsonl")
    )
    found = map(LogSet, sorted(files))
    return [each for each in found if len(set(each.tasks)) >= FEWEST_TASKS]


def said(incidents: list[Incident] | None) -> str:
    if incidents is None:
        return "too few to tell"
    lines = (
        f"{i.layer} {i.step}: {i.what} ({i.runs}/{i.of}, {i.good_runs}/{i.good_of} before)"
        for i in incidents
    )
    return "; ".join(lines) or "no incident"


def healthy(folder: Path) -> None:
    alarms = total = 0
    for log in sets_in(folder):
        for seed in range(HEALTHY_SPLITS):
            incidents = compared(*([log.healthy[run] for run in side] for side in log.split(seed)))
            total += 1
            if incidents != []:
                alarms += 1
                print(f"  {log.name}: {said(incidents)}")
    print(f"healthy splits with an incident: {alarms} of {total}")


def planted(folder: Path, bugs: list[Bug] = BUILT_ON) -> None:
    counts: Counter[str] = Counter()
    for bug in bugs:
        for log in sets_in(folder):
            for seed in range(PLANTED_SPLITS):
                applies, incidents = log.planted([bug], f"{bug.name} {seed}")
                if applies:
                    is_right = bool(incidents) and incidents[0].layer == bug.layer
                    counts["right" if is_right else "wrong layer" if incidents else "missed"] += 1
                    counts["of which with a second incident"] += len(incidents or ()) > 1
                    if not is_right or len(incidents or ()) > 1:
                        print(f"  {bug.name}, {log.name}: {said(incidents)}")
    print(f"{len(bugs)} kinds of planted bug: {dict(counts)}")


def held_back(folder: Path) -> None:
    planted(folder, HELD_BACK)


def pairs(folder: Path) -> None:
    whole = [bug for bug in BUILT_ON if bug.share == 1]
    both = total = 0
    for log in sets_in(folder):
        chosen = [pair for pair in permutations(whole, 2) if pair[0].layer < pair[1].layer]
        random.Random(log.name).shuffle(chosen)
        for pair in chosen[:PAIRS_A_SET]:
            alone = [log.planted([bug], "pair")[1] for bug in pair]
            if all(alone):
                incidents = log.planted(list(pair), "pair")[1] or []
                is_right = sorted(str(i.layer) for i in incidents) == [bug.layer for bug in pair]
                both, total = both + is_right, total + 1
                if not is_right:
                    print(f"  {pair[0].name} + {pair[1].name}, {log.name}: {said(incidents)}")
    print(f"two bugs, each found alone, that give exactly their two incidents: {both} of {total}")


def models(folder: Path) -> None:
    blamed: Counter[str] = Counter()
    for log in sets_in(folder):
        by = [line.get("model") for line in log.lines]
        for one, other in permutations(sorted(set(map(str, by))), 2):
            for good, new in (log.split(one + other), [range(len(by))] * 2):
                incidents = compared(
                    (log.healthy[run] for run in good if by[run] == one),
                    (log.healthy[run] for run in new if by[run] == other),
                )
                layers = {incident.layer for incident in incidents or ()}
                blamed[
                    "another layer" if layers - {"model"} else "model" if layers else "nothing"
                ] += 1
                if layers - {"model"}:
                    print(f"  {log.name}, {one} against {other}: {said(incidents)}")
    print(f"one model against another blames: {dict(blamed)}")


def few(folder: Path) -> None:
    answers = [
        said(
            compared(
                *(
                    [log.healthy[run] for run in random.Random(0).sample(side, 5)]
                    for side in log.split(0)
                )
            )
        )
        for log in sets_in(folder)
    ]
    print(f"five runs a side: {dict(Counter(answers))}")


def bugs(folder: Path) -> None:
    def runs(path: Path, bug: str, seed: int, seeds: int) -> tuple[list[Run], set[str]]:
        os.environ["BUG"] = bug
        module = runpy.run_path(str(path))
        made = list(clean_runs(module["bench"], MODE, seed=seed, seeds=seeds))
        return made, module["CULPRIT"]

    right = quiet = 0
    paths = sorted(folder.glob("bugs/*.py"))
    for path in paths:
        good, culprits = runs(path, "0", 0, 40)
        quiet += incidents_between(good, runs(path, "0", 100, 20)[0]) == []
        incidents = incidents_between(good, runs(path, "1", 100, 20)[0])
        right += bool(incidents) and incidents[0].layer in culprits
        print(f"  {path.stem}: {said(incidents)}")
    print(f"public bugs: right layer first in {right}, healthy quiet in {quiet}, of {len(paths)}")


def speed(folder: Path) -> None:
    """Each conversation is a task of its own with other digits, so that caches help little."""
    short = [line for line in sets_in(folder)[-1].lines if len(line["messages"]) <= SHORT]

    def side(first: int, count: int, reading: list[float]) -> Iterator[Run]:
        for number, line in enumerate(islice(cycle(short), count), first):
            began = time.process_time()
            digits = "".join(random.Random(number).sample("123456789", 9))
            text = json.dumps(line, ensure_ascii=False).replace("\\u", "u")
            varied = json.loads(text.translate(str.maketrans("123456789", digits)))
            (run,) = runs_of([{**varied, "task": number}])
            reading.append(time.process_time() - began)
            yield run

    for count in (1_000, 10_000):
        reading: list[float] = []
        began = time.process_time()
        incidents = incidents_between(side(0, count, reading), side(count, count, reading))
        spent = time.process_time() - began - sum(reading)
        print(f"{count} a side: {spent:.1f} s CPU, {sum(reading):.1f} s to read; {said(incidents)}")


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (healthy, planted, held_back, pairs, models, few, bugs, speed)
}

if __name__ == "__main__":
    for name in sys.argv[2:] or PARTS:
        PARTS[name](Path(sys.argv[1]))
