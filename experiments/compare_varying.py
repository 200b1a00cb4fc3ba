"""Runs `compare` on the help desk of the tests: each bug, pairs of bugs, and no bug.

Usage: python experiments/compare_varying.py [CASES [HEALTHY_TRIALS]]
"""

import sys
from itertools import combinations
from pathlib import Path

from harness_lab.analysis.compare.comparison import compare_runs
from harness_lab.analysis.diagnose.sides import comparable
from harness_lab.runtime.modes import mode_named
from harness_lab.sweep.bench import clean_runs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from diagnose.desk import BUGS, desk

PAIRED = ("rule_lost", "cents", "reply_forgotten", "rail_skipped", "verifier_lax")


def main(cases=20, trials=20):
    def runs(*bugs, varies, repeats=1):
        bench, mode = desk(*bugs, varies=varies), mode_named("contract")
        return [comparable(r) for _ in range(repeats) for r in clean_runs(bench, mode, seeds=cases)]

    def layers(good, *bugs, varies):
        return [each.layer for each in compare_runs(good, runs(*bugs, varies=varies)).incidents]

    for varies, repeats in ((None, 3), (None, 1), (1, 3), (1, 1)):
        good = runs(varies=varies, repeats=repeats)
        print(f"A model that {'varies' if varies else 'is fixed'}, {repeats} good runs a case")
        for title, trial_bugs in (("one bug", zip(BUGS)), ("two bugs", combinations(PAIRED, 2))):
            found = {bugs: layers(good, *bugs, varies=varies and 2) for bugs in trial_bugs}
            wanted = {bugs: sorted(str(*BUGS[bug]) for bug in bugs) for bugs in found}
            missed = {b: f for b, f in found.items() if sorted(map(str, f)) != wanted[b]}
            print(f"  {title}: just the right layers in {len(found) - len(missed)} of {len(found)}")
            for bugs, named in missed.items():
                print("    missed", *bugs, named)
        seeds = range(10, 10 + 2 * trials, 2) if varies else [None]
        alarms = [layers(runs(varies=s, repeats=repeats), varies=s and s + 1) for s in seeds]
        print(f"  healthy: an incident in {sum(map(bool, alarms))} of {len(alarms)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
