"""What `sweep` and `check` share: their options, and running the sweep."""

from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.exits import Exit, stop
from harness_lab.cli.options import (
    checks_option,
    redact_option,
    seed_option,
    stacked,
    target_argument,
)
from harness_lab.cli.outputs import output_options

if TYPE_CHECKING:
    from harness_lab.sweep.results import Results

COVERAGE_OPTIONS = ("modes", "seeds", "seed", "layers", "faults", "persistence")

sweep_options = stacked(
    target_argument,
    click.option("--modes", metavar="LIST", help="Of bare,contract,full,hardened. Default: all."),
    click.option("--seeds", type=click.IntRange(1), help="How many seeds to run. Default: 1."),
    seed_option,
    click.option("--layers", metavar="LIST", help="Break only these layers."),
    click.option(
        "--faults", metavar="LIST", help="Classes or operators; `all` overrides a bench's own list."
    ),
    click.option(
        "--persistence",
        metavar="persistent|transient|both",
        help="Hit every call, or one. Default: persistent.",
    ),
    checks_option,
    output_options,
    redact_option,
)


def run_sweep(options: dict[str, Any]) -> "Results":
    from harness_lab.benches.targets import load_bench

    bench = load_bench(options["target"], options["checks"])
    coverage = {name: options[name] for name in COVERAGE_OPTIONS if options[name] is not None}
    results = bench.sweep(**coverage)
    results.source = {name: options[name] for name in ("target", "checks") if options[name]}
    return results


def stop_unless_scored(results: "Results") -> None:
    if modes := results.unscored_modes:
        counts = results.summary[modes[0]]
        all_alarmed = counts["false_alarms"] == counts["clean_runs"]
        reason = "the harness fails its clean runs" if all_alarmed else "no fault fired"
        stop(Exit.INCONCLUSIVE, f"no score for {', '.join(modes)}: {reason}")
