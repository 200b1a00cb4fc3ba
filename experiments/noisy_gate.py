"""How often the gate fails a noisy harness: unchanged, and with one cell of 60 gone bad.

Every sweep is real. The harness has 60 steps, and each step's contract notices a missing output
only 90% of the time, as a model judge might.
"""

import argparse
import random

import harness_lab as hl
from harness_lab.gate.baseline import Baseline
from harness_lab.gate.verdict import judge

CELLS = 60
rng = random.Random(0)


def noisy_bench(cases: int, first_cell: float) -> hl.Bench:
    def step(number: int, catches: float):
        def contract(output):
            return output is not None or rng.random() >= catches

        return hl.layer("tool", step=f"step_{number}", contract=contract)(lambda case: case)

    steps = [step(number, 0.9 if number else first_cell) for number in range(CELLS)]
    # One step for each case keeps the 300 sweeps quick; every cell still gets `cases` cases.
    return hl.Bench(
        lambda case: steps[case % CELLS](case), cases=range(CELLS * cases), faults=["no_output"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=70, help="cases for each cell")
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()

    healthy, dropped = noisy_bench(options.cases, 0.9), noisy_bench(options.cases, 0.5)
    failed = {"unchanged": 0, "one cell falls to 50%": 0}
    inconclusive = dict(failed)
    for _ in range(options.runs):
        baseline = Baseline.of(healthy.sweep(modes="contract"), noisy=True)
        for name, bench in zip(failed, (healthy, dropped), strict=True):
            comparison = judge(baseline, bench.sweep(modes="contract"))
            failed[name] += bool(comparison.regressions)
            inconclusive[name] += bool(comparison.doubts and not comparison.regressions)

    print(f"| Harness, {options.cases} cases a cell | Gate fails | Inconclusive |\n|---|---|---|")
    for name, count in failed.items():
        print(f"| {name} | {count} of {options.runs} | {inconclusive[name]} |")


if __name__ == "__main__":
    main()
