"""The operators' rate beside that of code faults, with and without learned checks.

Usage: python experiments/code_faults.py FOLDER [DEMO ...]

Each file in FOLDER has a `bench` with generated cases. Checks are learned on seeds 0 to 39, and the
sweeps take other seeds. A demo with listed cases is swept on a case that it learned from.
"""

import runpy
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import harness_lab as hl
from harness_lab.analysis.targets import load_bench

DEMOS = ("checkout", "tickets", "extraction", "upvote")
MODE = "contract"
FIRST_SEED = 100
CASES_OF_A_FILE, CASES_OF_A_DEMO = 2, 1


def counts_of(bench, cases):
    """Localized and scored: by operators, by code faults, and by those that crash nothing."""
    if not callable(bench.cases):
        bench, cases = bench.with_cases(bench.cases[:cases]), 1
    results = bench.sweep(faults="all,code", modes=MODE, seed=FIRST_SEED, seeds=cases)
    operators, code = results.summary[MODE], results.summary_of("code")[MODE]
    for note in results.notes:
        if "LEAK" in note:
            print(note, file=sys.stderr)
    return Counter(
        {
            (0, "localized"): operators["localized"],
            (0, "scored"): operators["scored"],
            (1, "localized"): code["localized"],
            (1, "scored"): code["scored"],
            (2, "localized"): code["localized_without_crash"],
            (2, "scored"): code["scored_without_crash"],
        }
    )


def with_learned_checks(bench: hl.Bench, target, folder):
    file = str(Path(folder, f"{Path(target).stem}.json"))
    learn = [sys.executable, "-m", "harness_lab", "learn", target, "--seed", "0", "-o", file]
    learned = subprocess.run(learn, capture_output=True, text=True)
    if learned.returncode:
        print(f"{target}: {learned.stderr}", file=sys.stderr)
        return None
    return bench.with_checks(file)


def row(name, sides):
    cells = [
        f"{c[at, 'localized']}/{c[at, 'scored']} ({c[at, 'localized'] / c[at, 'scored']:.0%})"
        if c[at, "scored"]
        else "no score"
        for c in sides
        for at in range(3)
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def fresh_bench(target):
    """A scripted model may have only so many replies, so a file is run anew for each sweep."""
    file, _, name = target.rpartition(":")
    return runpy.run_path(file)[name] if file else load_bench(target)


def measure(name, target, cases, folder):
    learned = with_learned_checks(fresh_bench(target), target, folder)
    with_checks = counts_of(learned, cases) if learned else Counter()
    sides = counts_of(fresh_bench(target), cases), with_checks
    row(name, sides)
    return sides


def main(harnesses, *demos):
    print("| Harness | Operators | Code | Code, no crash | Learned: operators | code | no crash |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            measure(file.stem, f"{file}:bench", CASES_OF_A_FILE, folder)
            for file in sorted(Path(harnesses).glob("*.py"))
        ]
        row("All of these", [sum((each[side] for each in rows), Counter()) for side in (0, 1)])
        for demo in demos or DEMOS:
            measure(demo, demo, CASES_OF_A_DEMO, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
