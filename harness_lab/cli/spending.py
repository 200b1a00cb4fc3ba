"""The caps on live calls, and how `advise` and `hunt` keep to them and show progress."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

import click

from harness_lab.cli.exits import Exit, stop
from harness_lab.cli.options import stacked
from harness_lab.cli.progress import progress_count

if TYPE_CHECKING:
    from harness_lab.bench import Bench

cap_options = stacked(
    click.option(
        "--max-live-calls",
        type=click.IntRange(0),
        metavar="N",
        help="Stop rather than call costly steps more than N times.",
    ),
    click.option(
        "--max-trial-calls",
        type=click.IntRange(0),
        metavar="N",
        help="A trial is hung past N live calls. Default: 4 times its clean run's, plus 4.",
    ),
)


@contextmanager
def capped(
    bench: "Bench", terminal: TextIO | None, max_live_calls: int | None, max_trial_calls: int | None
) -> Iterator["Bench"]:
    """The bench under these caps. Reaching the cap on all live calls ends the command."""
    from harness_lab.bench import metered
    from harness_lab.engine.cost import Allowance, CapReached

    allowance, runs = Allowance(max_live_calls), 0
    with progress_count(terminal) as show:

        def on_run() -> None:
            nonlocal runs
            runs += 1
            show(f"{runs} runs, {allowance.spent} live calls")

        try:
            yield metered(bench, allowance, max_trial_calls, on_run)
        except CapReached:
            stop(Exit.INCONCLUSIVE, f"stopped: the cap of {max_live_calls} live calls was reached")
