from typing import Any

import click

from harness_lab.cli.outputs import write_outputs, written
from harness_lab.cli.sweeping import run_sweep, stop_unless_scored, sweep_options


@click.command("sweep")
@sweep_options
def command(**options: Any) -> None:
    """Break each step on purpose, and show which faults you would miss.

    It says how often the broken layer was named, and which steps let a wrong answer out with no
    alarm. `advise` then finds checks for them.

    `sweep RECORDING -- COMMAND` needs no bench and no key, and nothing outside the command changes.
    A bench is stopped at its first effect on the outside world, unless you pass --allow-effects.
    """
    from harness_lab.cli.report.sweep_text import sweep_screen
    from harness_lab.cli.report.terminal import show

    results = run_sweep(options)
    write_outputs(results, options)
    show(sweep_screen(results, [*options["read"], *written(options)], verbose=options["verbose"]))
    stop_unless_scored(results)
