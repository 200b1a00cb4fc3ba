"""The options that bound the cost, and how `advise` and `hunt` keep to them and show progress."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO

import click

from harness_lab.cli.exits import Exit, stop
from harness_lab.cli.options import stacked
from harness_lab.cli.terminal_use import progress_count

if TYPE_CHECKING:
    from harness_lab.sweep.bench import Bench

cost_options = stacked(
    click.option("--workers", type=click.IntRange(1), metavar="N", help="Run in N processes."),
    click.option(
        "--max-live-calls",
        type=click.IntRange(0),
        metavar="N",
        help="Stop rather than call a model or a costly step more than N times.",
    ),
    click.option(
        "--max-trial-calls",
        type=click.IntRange(0),
        metavar="N",
        help="A trial is hung past N live calls. Default: 4 times its clean run's, plus 4.",
    ),
    click.option("--cache", metavar="DIR", help="Keep costly replies here, to use them again."),
)


@contextmanager
def capped(bench: "Bench", terminal: TextIO | None, options: dict[str, Any]) -> Iterator["Bench"]:
    """The bench under the `cost_options`. Reaching the cap on all live calls ends the command."""
    from harness_lab.sweep.bench import metered
    from harness_lab.sweep.engine.cost import Allowance, CapReached, Meter
    from harness_lab.sweep.engine.options import Execution

    how = Execution(options["workers"], cache=options["cache"])
    allowance, runs = Allowance(options["max_live_calls"]), 0
    cache = None if how.cache is None else os.path.abspath(how.cache)
    meter = Meter(
        allowance.permit, options["max_trial_calls"], cache, is_capped=allowance.limit is not None
    )
    with progress_count(terminal) as show:

        def on_run() -> None:
            nonlocal runs
            runs += 1
            show(f"{runs} runs, {allowance.spent} live calls")

        try:
            yield metered(bench, meter, allowance, on_run)
        except CapReached:
            stop(Exit.INCONCLUSIVE, f"stopped: the cap of {allowance.limit} live calls was reached")
