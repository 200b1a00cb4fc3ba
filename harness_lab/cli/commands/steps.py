from typing import TYPE_CHECKING

import click

from harness_lab.cli.next_steps import a_sweep
from harness_lab.cli.options import (
    checks_option,
    json_option,
    redact_option,
    seed_option,
    target_argument,
    verbose_option,
)
from harness_lab.cli.reading import read_key, read_lines

if TYPE_CHECKING:
    from harness_lab.analysis.targets import Target


@click.command("steps")
@target_argument
@click.option("--cases", type=click.IntRange(0), metavar="N", help="Run only the first N cases.")
@seed_option
@checks_option
@json_option
@verbose_option
@redact_option
def command(
    target: "Target",
    cases: int | None,
    seed: int | None,
    checks: str | None,
    json_file: str | None,
    verbose: bool,
) -> None:
    """List the steps, their checks, and what could not be instrumented.

    Each case is run once, with no fault, to see which steps it calls. Generated cases are run
    until 20 in a row reach no new step.
    """
    from harness_lab.adapters.attached.listing import list_steps, runs_that_reach_the_steps
    from harness_lab.analysis.targets import load_bench, tally_of
    from harness_lab.cli.report.screen import screen
    from harness_lab.cli.report.steps_text import steps_parts
    from harness_lab.cli.report.terminal import show
    from harness_lab.cli.terminal_use import muted
    from harness_lab.core.files.writing import write_json

    with muted():
        bench = load_bench(target, checks)
        listing = list_steps(bench, runs_that_reach_the_steps(bench, seed, cases))
    parts = [*steps_parts(listing, read_lines(tally_of(bench), omissions=False), verbose)]
    if any(step["calls"] for step in listing["steps"]):
        parts += a_sweep("break these steps", target, checks)
    show(screen(parts, verbose=verbose))
    if json_file:
        write_json(json_file, listing | read_key(tally_of(bench)))
