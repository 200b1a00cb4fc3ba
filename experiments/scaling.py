"""How a sweep of the checkout bench grows with seeds and with workers. Needs two idle cores."""

import argparse
import filecmp
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

TRIALS_PER_SEED = 60


class Measure(NamedTuple):
    seconds: float
    cpu: float
    peak_mb: float
    file: Path


def sweep(folder: str, seeds: int, *options: str) -> Measure:
    file = Path(folder, f"{seeds}{''.join(options)}.json")
    command = [sys.executable, "-m", "harness_lab", "sweep", "checkout", f"--seeds={seeds}"]
    command += ["--modes=bare,contract,full", f"--json={file}", *options]
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"the sweep failed: {' '.join(command)}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measure(time.monotonic() - began, usage.ru_utime + usage.ru_stime, peak / 1e6, file)


def growth_table(folder: str, seeds: int) -> None:
    """A shared machine's speed drifts, so ten small sweeps stand around the large one."""
    small = [sweep(folder, seeds // 10) for _ in range(5)]
    large = sweep(folder, seeds)
    small += [sweep(folder, seeds // 10) for _ in range(5)]
    unit = mean(run.cpu for run in small)
    print(
        "| Trials | CPU s | Times the first | Peak memory, MB | File, MB |\n|---|---|---|---|---|"
    )
    for count, cpu, run in ((seeds // 10, unit, small[0]), (seeds, large.cpu, large)):
        print(
            f"| {count * TRIALS_PER_SEED:,} | {cpu:.1f} | {cpu / unit:.1f} "
            f"| {run.peak_mb:.0f} | {run.file.stat().st_size / 1e6:.0f} |"
        )
    times = [run.cpu for run in small]
    print(f"\nThe small sweeps took from {min(times):.1f} to {max(times):.1f} s.")


def worker_table(folder: str, seeds: int, rounds: int) -> None:
    print(f"\n| {seeds * TRIALS_PER_SEED:,} trials | One worker, s | Two, s ", end="")
    print("| Throughput | Same file |\n|---|---|---|---|---|")
    gains = []
    for number in range(1, rounds + 1):
        one, two = (sweep(folder, seeds, f"--workers={count}") for count in (1, 2))
        gains.append(one.seconds / two.seconds)
        same = "yes" if filecmp.cmp(one.file, two.file, shallow=False) else "NO"
        times = f"{one.seconds:.1f} | {two.seconds:.1f}"
        print(f"| round {number} | {times} | {gains[-1]:.2f} | {same} |")
    print(f"| median | | | {median(gains):.2f} | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=16_670, help="for growth; 0 skips it")
    parser.add_argument("--worker-seeds", type=int, default=4000, help="for workers; 0 skips it")
    parser.add_argument("--rounds", type=int, default=5, help="for workers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.seeds:
            growth_table(folder, options.seeds)
        if options.worker_seeds:
            worker_table(folder, options.worker_seeds, options.rounds)


if __name__ == "__main__":
    main()
