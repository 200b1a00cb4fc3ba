"""The whole fault catalogue on real conversations, with the stock checks and nothing else."""

import argparse
import time
from operator import attrgetter
from pathlib import Path

from checkout_catalogue import print_table

import harness_lab as hl
from harness_lab.cli.report import tables


def percent(ratio: tables.Ratio) -> str:
    return f"{ratio.share:.1%}"


def print_modes(results: hl.Results, section: str) -> None:
    rows = []
    for mode, trials in tables.scored_by_mode(results, section).items():
        counts = results.summary_of(section)[mode]
        detected, localized, misblamed, silent, _, false_alarms = tables.headline(counts)
        interval = tables.case_interval(trials)
        spread = " ({:.1%} to {:.1%})".format(*interval) if interval else ""
        rates = [
            percent(detected),
            percent(localized) + spread,
            percent(misblamed),
            silent if isinstance(silent, str) else percent(silent),
        ]
        rows.append([f"`{mode}`", str(len(trials)), *rates, str(false_alarms)])
    columns = ["Scored", "Detected", "Localized", "Misblamed", "Silently wrong", "False alarms"]
    print_table(["Mode", *columns], rows)


def print_split(by_mode: dict, title: str, split) -> None:
    """Each cell is detected / localized."""
    parts = {mode: split(trials) for mode, trials in by_mode.items()}
    rows = [
        [name, str(len(trials)), *(both_rates(of_mode[name]) for of_mode in parts.values())]
        for name, trials in parts["contract"].items()
    ]
    print_table([title, "Scored", *(f"`{mode}`" for mode in by_mode)], rows)


def both_rates(trials) -> str:
    return f"{tables.detected(trials).share:.0%} / {tables.localized(trials).share:.0%}"


def by_layer(trials) -> dict:
    return tables.group(trials, attrgetter("layer"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of conversation logs (*.jsonl)")
    parser.add_argument("--every", type=int, default=1, help="take every Nth conversation")
    options = parser.parse_args()
    benches = [hl.log_bench(log) for log in sorted(options.folder.glob("*.jsonl"))]
    if not benches:
        parser.error("no *.jsonl file in that folder")

    started = time.process_time()
    results = hl.Results({})
    for bench in benches:
        bench.cases = bench.cases[:: options.every]
        swept, before = bench.sweep(persistence="both"), len(results.cases)
        results.options = swept.options
        results.trials += [trial._replace(case=before + trial.case) for trial in swept.trials]
        results.cases += swept.cases
    seconds = time.process_time() - started

    for section in results.sections:
        print(f"#### {tables.title_of(section).capitalize()}\n")
        by_mode = tables.scored_by_mode(results, section)
        print_modes(results, section)
        print_split(by_mode, "Class", tables.by_class)
        print_split(by_mode, "Layer", by_layer)
        channels = tables.listed(tables.channels(by_mode["hardened"], ["localized"]))
        layer, share = tables.best_guess(by_mode["hardened"])
        print(f"Localized in `hardened`, by channel: {channels}.")
        print(f"Always guessing {layer} would score {percent(share)}.\n")
    print(f"{len(results.trials)} trials in {seconds:.0f} s of CPU.")


if __name__ == "__main__":
    main()
