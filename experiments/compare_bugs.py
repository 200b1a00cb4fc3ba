"""Runs `compare` on a folder of small harnesses, each with one bug under BUG=1.

Usage: python experiments/compare_bugs.py FOLDER [--show]

Each file has a `bench`, and `CULPRIT`, the layers that count as right.
"""

import os
import runpy
import sys
from pathlib import Path

from harness_lab.analysis.compare.comparison import compare_runs
from harness_lab.analysis.diagnose.sides import comparable
from harness_lab.analysis.diagnose.sources import bench_runs
from harness_lab.cli.report.incident_text import comparison_report
from harness_lab.runtime.modes import mode_named

CASES = 20


def runs_of(file, bug, seed, repeats=1):
    os.environ["BUG"] = str(bug)
    module = runpy.run_path(str(file))
    runs = bench_runs(module["bench"], mode_named("contract"), seed, CASES, repeats)
    return list(map(comparable, runs)), module["CULPRIT"]


def main(folder, *flags):
    print("bug, then the layers of the incidents: 3 good runs a case, 1, other cases, healthy")
    for file in sorted(Path(folder).glob("*.py")):
        good, culprits = runs_of(file, 0, 100, 3)
        others, new = runs_of(file, 0, 0)[0], runs_of(file, 1, 100)[0]
        results = [compare_runs(before, new) for before in (good, good[:CASES], others)]
        cells = [
            ("right " if r.incidents and r.incidents[0].layer in culprits else "WRONG ")
            + ",".join(str(incident.layer) for incident in r.incidents)
            for r in results
        ]
        healthy = [(good[:-CASES], good[-CASES:]), (good[:CASES], good[-CASES:])]
        alarms = sum(len(compare_runs(*sides).incidents) for sides in healthy)
        print(f"{file.stem:<20}", *(f"{cell:<22}" for cell in cells), f"{alarms} incidents")
        if "--show" in flags:
            print(*comparison_report(results[0]), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
