"""What `hunt` finds on the checkout bench, over several seeds of the search."""

import argparse
from collections import Counter

import harness_lab as hl
from harness_lab.analysis.hunt.search import hunt
from harness_lab.runtime.modes import mode_named
from harness_lab.sweep.engine.options import Coverage

HUNTS = (("full", ()), ("full", ("tool", "context", "guardrail", "verify")), ("hardened", ()))


def finding_of(escape) -> str:
    if escape is None:
        return "nothing"
    trial = escape.attempt.trial
    return f"`{trial.operator}` in {trial.step}, {trial.outcome}, {len(escape.case)} row"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--trials", type=int, default=5000)
    options = parser.parse_args()

    bench = hl.load_bench("checkout")
    print("| Mode | Layers | Trials | Found (in how many seeds) |\n|---|---|---|---|")
    for mode, layers in HUNTS:
        hunts = [
            hunt(bench, Coverage((mode_named(mode),), seed, layers=layers), options.trials, 60)
            for seed in range(options.seeds)
        ]
        findings = Counter(finding_of(each.escape) for each in hunts)
        found = "; ".join(f"{finding} ({count})" for finding, count in findings.most_common())
        trials = sum(each.trials for each in hunts)
        print(f"| `{mode}` | {', '.join(layers) or 'all'} | {trials:,} | {found} |")


if __name__ == "__main__":
    main()
