import click

from harness_lab.cli.options import redact_option, verbose_option
from harness_lab.cli.outputs import personal_data_option


@click.command("report")
@click.argument("results_file", metavar="RESULTS")
@click.option("--html", metavar="FILE", help="Write a self-contained HTML page.")
@click.option("--baseline", metavar="FILE", help="Show the change from this baseline.")
@verbose_option
@redact_option
@personal_data_option
def command(results_file: str, html: str | None, baseline: str | None, verbose: bool) -> None:
    """Show a stored results file again, as a page or in the terminal.

    It never imports or runs the harness. The page has the traces that `sweep --traces N` stored.
    """
    from harness_lab.cli.report.commands import command_on
    from harness_lab.cli.report.gate_text import gate_report
    from harness_lab.cli.report.screen import next_step
    from harness_lab.cli.report.sweep_text import sweep_screen
    from harness_lab.cli.report.terminal import show
    from harness_lab.sweep.engine.results import Results
    from harness_lab.sweep.gate.baseline import Baseline
    from harness_lab.sweep.gate.verdict import judge

    results = Results.load(results_file)
    before = Baseline.load(baseline) if baseline else None
    if html:
        from harness_lab.cli.report.html.sweep_page import write_sweep_page

        write_sweep_page(html, results, before)
        show([f"Wrote {html}"])
        return
    if verbose or before is None:
        show(sweep_screen(results, verbose=verbose))
    if before is not None:
        whole = command_on({"target": results_file}, "report")
        next_lines = [] if verbose else next_step("see the sweep's rates and worst steps", whole)
        show(gate_report(judge(before, results), results, before, verbose=verbose, end=next_lines))
