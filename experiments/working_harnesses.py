"""The tickets, extraction and upvote benches under every operator, and what each still misses."""

import argparse
from collections import Counter

import harness_lab as hl

BENCHES = ("tickets", "extraction", "upvote")


def print_modes(results: hl.Results) -> None:
    print("| Mode | Scored | Detected | Localized | Misblamed | Silently wrong | False alarms |")
    print("|---|---|---|---|---|---|---|")
    for mode, row in results.summary.items():
        rates = [f"{row[n]} ({row[n] / row['scored']:.1%})" for n in ("detected", "localized")]
        counts = f"{row['misblamed']} | {row['silent_wrong']}"
        alarms = f"{row['false_alarms']}/{row['clean_runs']}"
        print(f"| {mode} | {row['scored']} | {' | '.join(rates)} | {counts} | {alarms} |")


def print_hardened(results: hl.Results) -> None:
    frame = results.to_frame().query("mode == 'hardened'")
    frame = frame[~frame.outcome.isin(["no_effect", "not_reached"])]
    by_seed = (frame.outcome == "localized").groupby(frame.seed).mean()
    channels = Counter(frame[frame.outcome == "localized"].channel)
    layer, count = Counter(frame.layer).most_common(1)[0]
    print(f"\nIn `hardened`, one seed localizes {by_seed.min():.1%} to {by_seed.max():.1%}.")
    print(f"By channel: {', '.join(f'{name} {n}' for name, n in channels.most_common())}.")
    print(f"Always guessing `{layer}` would score {count / len(frame):.0%}.\n")
    print("| Step | Outcome | Trials | Operators |\n|---|---|---|---|")
    for (step, outcome), missed in frame[frame.outcome != "localized"].groupby(["step", "outcome"]):
        print(f"| {step} | {outcome} | {len(missed)} | {', '.join(sorted({*missed.operator}))} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", choices=BENCHES, action="append")
    parser.add_argument("--seeds", type=int, default=12)
    options = parser.parse_args()
    for name in options.bench or BENCHES:
        results = hl.load_bench(name).sweep(seeds=options.seeds)
        print(f"\n## {name}, {options.seeds} seeds\n")
        print_modes(results)
        print_hardened(results)


if __name__ == "__main__":
    main()
