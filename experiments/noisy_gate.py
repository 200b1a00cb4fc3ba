"""How often the gate fails a noisy harness: unchanged, and with one cell of 60 gone bad.

Every sweep is real. The harness has 60 steps, and each step's contract notices a missing output
only 90% of the time, as a model judge might. A second harness has a model that picks one of several
tools at random, so each tool's cells get only a few of the cases.
"""

import argparse
import random
from functools import partial

import harness_lab as hl
from harness_lab.sweep.gate.baseline import Baseline
from harness_lab.sweep.gate.verdict import judge

CELLS = 60
rng = random.Random(0)


def noisy_bench(cases: int, first_cell: float) -> hl.Bench:
    def step(number: int, catches: float):
        def contract(output):
            return output is not None or rng.random() >= catches

        return hl.layer("tool", step=f"step_{number}", contract=contract)(lambda case: case)

    steps = [step(number, 0.9 if number else first_cell) for number in range(CELLS)]
    # One step for each case keeps the sweeps quick; every cell still gets `cases` cases.
    return hl.Bench(
        lambda case: steps[case % CELLS](case), cases=range(CELLS * cases), faults=["no_output"]
    )


def picking_bench(cases: int, tools: int, first_is_checked: bool) -> hl.Bench:
    def tool(number: int):
        def right(output, case):
            return output == {"v": case} or not (number or first_is_checked)

        return hl.layer("tool", step=f"tool_{number}", relation=right)(lambda case: {"v": case})

    steps = [tool(number) for number in range(tools)]
    choose = hl.layer("model", step="choose")(lambda case: rng.randrange(tools))
    return hl.Bench(lambda case: steps[choose(case)](case), cases=range(1, cases + 1))


def measure(runs: int, healthy: hl.Bench, changed: dict[str, hl.Bench]) -> None:
    failed = dict.fromkeys(changed, 0)
    inconclusive = dict(failed)
    for _ in range(runs):
        baseline = Baseline.of(healthy.sweep(modes="contract"))
        for name, bench in changed.items():
            sweep = partial(bench.sweep, modes="contract")
            comparison = judge(baseline, sweep(), sweep_again=sweep)
            failed[name] += bool(comparison.regressions)
            inconclusive[name] += bool(comparison.doubts and not comparison.regressions)
    for name, count in failed.items():
        print(f"| {name} | {count} of {runs} | {inconclusive[name]} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=70)
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()

    print(f"| Harness, {options.cases} cases | Gate fails | Inconclusive |\n|---|---|---|")
    for tools in (2, 5):
        healthy, unchecked = (picking_bench(options.cases, tools, on) for on in (True, False))
        name = f"picks among {tools} tools"
        changed = {f"{name}, unchanged": healthy, f"{name}, one loses its check": unchecked}
        measure(options.runs, healthy, changed)
    healthy, dropped = noisy_bench(options.cases, 0.9), noisy_bench(options.cases, 0.5)
    changed = {"60 cells, unchanged": healthy, "60 cells, one falls to 50%": dropped}
    measure(options.runs, healthy, changed)


if __name__ == "__main__":
    main()
