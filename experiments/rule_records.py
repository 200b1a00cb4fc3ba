"""What each sort of learned rule costs and catches before any budget, for `learn/records.py`.

Rules are learned from one model's runs of two thirds of the tasks. They judge the other tasks, and
damaged copies of a few. A catch counts if the stock checks miss it, and is split among the sorts
that make it.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from pathlib import Path

from learned_checks import conversations, damaged_copies, folds_of, task_of

from harness_lab.adapters.conversation.assembly import conversation_bench
from harness_lab.analysis.bench_learning import HealthyRunFilter
from harness_lab.analysis.learn.evidence import breaches_of
from harness_lab.analysis.learn.mining import mined
from harness_lab.analysis.learn.records import sort_of
from harness_lab.checks.rules.rule_set import notations_of
from harness_lab.runtime.modes import MODES
from harness_lab.sweep.bench import clean_runs


def corpus_of(rows, rule_set=None):
    runs = clean_runs(
        conversation_bench(conversations(rows)), MODES["contract"], seed=None, seeds=0
    )
    return HealthyRunFilter().gather(runs, 0, notations=rule_set and notations_of(rule_set))


def broken_sorts(rule_set, rows) -> dict[int, dict[str, str]]:
    """For each run that breaks a rule, the sorts of those rules, each with a reason."""
    found = defaultdict(dict)
    for breach in breaches_of(rule_set, corpus_of(rows, rule_set)) if rows else ():
        found[breach.run][sort_of(breach.rule)] = f"{breach.step}: {breach.reason}"
    return found


def add_fold(known, unseen, totals, examples) -> None:
    model = known[0].get("model")
    own = [row for row in known if row.get("model") == model]
    rule_set, tasks = mined(corpus_of(own)), len(set(map(task_of, own)))
    for rule in (rule for entry in rule_set.values() for rule in entry.rules):
        if rule.tasks < rule.fewest_tasks:
            rule.severity = "unusual"
        if rule.severity == "fault":
            totals[sort_of(rule)].update(
                demands=rule.demands, judged=rule.support["calls"] / len(own)
            )
    same = [row for row in unseen if row.get("model") == model]
    alarmed = set()
    for column, rows in (("same", same), ("other", [row for row in unseen if row not in same])):
        for run, sorts in broken_sorts(rule_set, rows).items():
            alarmed |= {run} if rows is same else set()
            for sort, reason in sorts.items():
                totals[sort][column] += tasks / len(rows)
                examples[sort, column].append(reason)
    rng, quiet = random.Random(0), [row for run, row in enumerate(same) if run not in alarmed]
    chosen = rng.sample(quiet, min(2, len(quiet)))
    copies = [copy for row in chosen for copy in damaged_copies(row, rng, False)]
    for run, sorts in broken_sorts(rule_set, [row for row, _ in copies]).items():
        for sort in sorts:
            totals[sort]["corrupt" if copies[run][1].fault == "corrupt" else "lost"] += 1 / len(
                sorts
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, nargs="+")
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--tasks", type=int, help="learn from at most so many tasks")
    parser.add_argument("--details", action="store_true", help="show some of the false alarms")
    options = parser.parse_args()
    totals, examples = defaultdict(Counter), defaultdict(list)
    for log in options.logs:
        rows = [json.loads(line) for line in log.read_text().splitlines()]
        for known, unseen in folds_of(rows, options):
            add_fold(known, unseen, totals, examples)
    print("| Sort | Demands | Risk | Other model | Missing, malformed | Corrupt | Worth |")
    for sort, n in sorted(totals.items()):
        risks = " | ".join(
            f"{n[column] / max(1, n['demands']):.4f}" for column in ("same", "other")
        )
        caught = f"{n['lost']:.0f} | {n['corrupt']:.0f}"
        worth = (n["lost"] + n["corrupt"]) / n["judged"]
        print(f"| {sort} | {n['demands']} | {risks} | {caught} | {worth:.2f} |")
    for (sort, column), reasons in sorted(examples.items()) if options.details else ():
        for reason in random.Random(0).sample(reasons, min(3, len(reasons))):
            print(f"    {sort}, {column} model, of {len(reasons)}: {reason[:170]}")


if __name__ == "__main__":
    main()
