import click

from harness_lab.cli.options import redact_option


@click.command("report")
@click.argument("results_file", metavar="RESULTS")
@click.option("--html", metavar="FILE", help="Write a self-contained HTML page.")
@click.option("--baseline", metavar="FILE", help="Also show the change from this baseline.")
@redact_option
def command(results_file: str, html: str | None, baseline: str | None) -> None:
    """Show a stored results file again, as a page or in the terminal.

    It never imports or runs the harness. The page has the traces that `sweep --traces N` stored.
    """
    from harness_lab.engine.results import Results
    from harness_lab.gate.baseline import Baseline
    from harness_lab.gate.verdict import judge
    from harness_lab.report.gate_text import gate_report
    from harness_lab.report.terminal import show, sweep_report

    results = Results.load(results_file)
    before = Baseline.load(baseline) if baseline else None
    if html:
        from harness_lab.report.html.sweep_page import write_sweep_page

        write_sweep_page(html, results, before)
        show([f"Wrote {html}"])
        return
    show(sweep_report(results))
    if before is not None:
        show(gate_report(judge(before, results), results))
