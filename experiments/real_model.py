"""Sweeps the agent of examples/real_model.py against a live OpenAI-compatible server."""

import argparse
import runpy
from collections import Counter
from pathlib import Path

EXAMPLE = runpy.run_path(str(Path(__file__).parent.parent / "examples" / "real_model.py"))
TEMPERATURES = (0, 0.8)
# The first user message is the catalogue entry.
DROPPED = ("fit_window", "drop_user_task")
FAULTS = (
    DROPPED,
    ("look_up", "change_number"),
    ("model:reply", "http_500"),
    ("model:reply", "error_with_200"),
    ("model:reply", "cut_at_token_limit"),
)


def table(header: list[str], rows: list[list[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


def sweeps(url: str):
    for temperature in TEMPERATURES:
        shape = EXAMPLE["bench_with"](temperature, FAULTS, upstream=url)
        related = shape.with_checks(EXAMPLE["PRICES_KEPT"])
        for checks, bench in (("shape", shape), ("shape and relation", related)):
            yield temperature, checks, bench.sweep(modes="contract")


def totals(results) -> list[object]:
    counts, cases = results.summary["contract"], results.cases
    return [
        f"{counts['detected']}/{counts['scored']}",
        f"{counts['localized']}/{counts['scored']}",
        counts["silent_wrong"],
        counts["unscored"],
        f"{sum(case.answer_varies for case in cases)}/{len(cases)}",
        f"{counts['false_alarms']}/{counts['clean_runs']}",
        results.live_calls["made"],
        results.live_calls["saved"],
    ]


def outcomes(results, operator: str) -> str:
    counts = Counter(trial.outcome for trial in results.trials if trial.operator == operator)
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())


def invented_prices(url: str, record: str | None) -> list[list[object]]:
    rows = [[item, price] for item, price in EXAMPLE["PRICES"].items()]
    for temperature in TEMPERATURES:
        tape = None if temperature else record
        bench = EXAMPLE["bench_with"](temperature, upstream=url, record=tape)
        for case, row in enumerate(rows):
            attempt = bench.inject(*DROPPED, case=case)
            row += [attempt.clean.output, attempt.run.error or attempt.run.output]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="the server's base URL, such as http://127.0.0.1:8080/v1")
    parser.add_argument("--record", metavar="FILE", help="write the example's recording")
    options = parser.parse_args()

    columns = [f"{what}, at {t}" for t in TEMPERATURES for what in ("Healthy", "Dropped")]
    table(["Item", "True price", *columns], invented_prices(options.url, options.record))
    swept = list(sweeps(options.url))
    table(
        ["Fault", *(f"{checks.capitalize()}, at {t}" for t, checks, _ in swept)],
        [
            [f"`{operator}` in `{step}`", *(outcomes(results, operator) for *_, results in swept)]
            for step, operator in FAULTS
        ],
    )
    rates = ["Detected", "Localized", "Silently wrong", "Unscored", "Cases that vary"]
    table(
        ["Temperature", "Checks", *rates, "False alarms", "Live calls", "Calls saved"],
        [[temperature, checks, *totals(results)] for temperature, checks, results in swept],
    )


if __name__ == "__main__":
    main()
