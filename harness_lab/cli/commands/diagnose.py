import sys

import click

from harness_lab.cli.exits import Exit
from harness_lab.cli.options import (
    checks_option,
    json_option,
    redact_option,
    seed_option,
    target_argument,
)


@click.command("diagnose")
@target_argument
@click.option("--mode", default="contract", show_default=True, help="Which checks apply.")
@click.option("--seeds", type=click.IntRange(1), default=1, help="How many cases to generate.")
@seed_option
@checks_option
@json_option
@redact_option
def command(
    target: str, mode: str, seeds: int, seed: int | None, checks: str | None, json_file: str | None
) -> None:
    """Name the culprit in each case, with no injection."""
    from harness_lab.benches.targets import load_bench
    from harness_lab.files.writing import write_json
    from harness_lab.report.terminal import show
    from harness_lab.runtime.modes import mode_named
    from harness_lab.sweep.bench import clean_runs

    chosen = mode_named(mode)
    bench = load_bench(target, checks)
    diagnoses = [run.diagnosis for run in clean_runs(bench, chosen, seed=seed, seeds=seeds)]
    if json_file:
        write_json(json_file, {"format": 1, "diagnoses": (d.to_dict() for d in diagnoses)})
    found = [(case, diagnosis) for case, diagnosis in enumerate(diagnoses) if diagnosis.detected]
    show(
        f"case {case}: {d.layer or 'cannot tell'} by {d.channel}: {d.message}" for case, d in found
    )
    show([f"{len(found)} of {len(diagnoses)} cases show a fault"])
    show(f"Note: {note}" for note in bench.notes)
    sys.exit(Exit.FOUND if found else Exit.FINE)
