"""What a trial and a step cost, as ratios from one run.

The yardstick is a script that runs the checkout bench with no framework, and has a function
`seconds_per_trial(seeds)`. Without one, the cost of a trial is given in microseconds only.
"""

import argparse
import functools
import resource
import runpy
import subprocess
import sys
import tempfile
import time
import timeit
from statistics import mean, median

import harness_lab as hl

TRIALS_PER_SEED = 60
FEW, MANY = 10, 410
# About as long a run as a sweep, since a shorter one is likelier to fall in a quiet moment.
YARDSTICK_SEEDS = 1500
HEAVY = ("numpy", "pandas", "matplotlib", "jinja2", "hypothesis")


def cpu_of_sweep(seeds: int, *options: str) -> float:
    command = [sys.executable, "-m", "harness_lab", "sweep", "checkout", f"--seeds={seeds}"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [*command, "--modes=bare,contract,full", *options], stdout=subprocess.DEVNULL, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cpu_of_trial(*options: str) -> float:
    added = cpu_of_sweep(MANY, *options) - cpu_of_sweep(FEW, *options)
    return added / ((MANY - FEW) * TRIALS_PER_SEED)


def cpu_of_yardstick(script: str) -> float:
    run = runpy.run_path(script)["seconds_per_trial"]
    began = time.process_time()
    run(YARDSTICK_SEEDS)
    return (time.process_time() - began) / (YARDSTICK_SEEDS * TRIALS_PER_SEED)


def trial_table(yardstick: str | None, rounds: int, folder: str) -> None:
    """A shared machine's speed drifts, so each sweep is set against the yardstick on both sides."""
    variants = {"with the report": [], "and the journal and file": [f"--json={folder}/r.json"]}
    costs: dict[str, list[float]] = {name: [] for name in variants}
    ratios: dict[str, list[float]] = {name: [] for name in variants}
    plain = [cpu_of_yardstick(yardstick)] if yardstick else []
    for _ in range(rounds):
        for name, options in variants.items():
            costs[name].append(cost := cpu_of_trial(*options))
            if yardstick:
                plain.append(cpu_of_yardstick(yardstick))
                ratios[name].append(cost / mean(plain[-2:]))
    print("| One checkout trial | CPU µs | Times the yardstick | Range of the rounds |")
    print("|---|---|---|---|")
    if yardstick:
        print(f"| the yardstick | {median(plain) * 1e6:.1f} | 1.0 | |")
    for name, each in ratios.items():
        ratio = f"{median(each):.1f} | {min(each):.1f} to {max(each):.1f}" if each else "- | -"
        print(f"| {name} | {median(costs[name]) * 1e6:.1f} | {ratio} |")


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


def import_table() -> None:
    print("\n| Start | Heavy libraries loaded |\n|---|---|")
    for name, code in {
        "import harness_lab": "import harness_lab",
        "harness-lab --help": "from harness_lab.cli.main import main; "
        "main(['--help'], standalone_mode=False)",
    }.items():
        probe = f"{code}; import sys; print(*[m for m in {HEAVY} if m in sys.modules] or ['none'])"
        output = subprocess.check_output([sys.executable, "-c", probe], text=True)
        print(f"| `{name}` | {output.splitlines()[-1]} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--yardstick", metavar="SCRIPT")
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trial_table(options.yardstick, options.rounds, folder)
    step_table()
    import_table()


if __name__ == "__main__":
    main()
