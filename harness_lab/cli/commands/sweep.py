from typing import Any

import click

from harness_lab.cli.outputs import write_outputs
from harness_lab.cli.sweeping import run_sweep, stop_unless_scored, sweep_options


@click.command("sweep")
@sweep_options
def command(**options: Any) -> None:
    """Inject faults, score the diagnoses, and report.

    A sweep really runs the harness's tools, with damaged arguments. Point them at test doubles
    or a sandbox.
    """
    from harness_lab.report.terminal import show, sweep_report

    results = run_sweep(options)
    write_outputs(results, options)
    show(sweep_report(results))
    stop_unless_scored(results)
