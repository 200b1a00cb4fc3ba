"""The checkout bench on its 20 chosen points, and on every operator that applies."""

import argparse

import harness_lab as hl
from harness_lab.cli.report.tables import group
from harness_lab.sweep.engine.score import DETECTED, SCORED

COLUMNS = {
    "Detected": DETECTED,
    "Localized": ("localized",),
    "Misblamed": ("misblamed",),
    "Silently wrong": ("silent_wrong",),
}


def share(trials, outcomes) -> str:
    count = sum(trial.outcome in outcomes for trial in trials)
    return f"{count}/{len(trials)} ({count / len(trials):.0%})"


def range_over_seeds(trials) -> str:
    rates = [
        sum(trial.outcome == "localized" for trial in of_seed) / len(of_seed)
        for of_seed in group(trials, lambda trial: trial.seed).values()
    ]
    return f"{min(rates):.0%} to {max(rates):.0%}"


def print_table(header, rows) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=12)
    seeds = parser.parse_args().seeds

    bench = hl.load_bench("checkout")
    sweeps = {}
    for name, faults in (("20 chosen", None), ("all", "all")):
        scored = [t for t in bench.sweep(seeds=seeds, faults=faults).trials if t.outcome in SCORED]
        sweeps[name] = group(scored, lambda trial: trial.mode)
    modes = list(sweeps["all"])

    rows = [
        [
            f"`{mode}`",
            name,
            *(share(by_mode[mode], outcomes) for outcomes in COLUMNS.values()),
            range_over_seeds(by_mode[mode]),
        ]
        for mode in modes
        for name, by_mode in sweeps.items()
    ]
    print_table(["Mode", "Faults", *COLUMNS, "Localized, by seed"], rows)

    by_class = {mode: group(sweeps["all"][mode], lambda trial: trial.fault) for mode in modes}
    rows = [
        [fault, *(share(by_class[mode][fault], ("localized",)) for mode in modes)]
        for fault in by_class[modes[0]]
    ]
    print_table(["Localized, all faults", *(f"`{mode}`" for mode in modes)], rows)

    misses = [trial for trial in sweeps["all"]["hardened"] if trial.outcome != "localized"]
    grouped = group(misses, lambda trial: (trial.step, f"`{trial.operator}`", trial.outcome))
    rows = [[*kind, str(len(trials))] for kind, trials in grouped.items()]
    print_table(["Not localized in `hardened`", "Operator", "Outcome", "Trials"], rows)


if __name__ == "__main__":
    main()
