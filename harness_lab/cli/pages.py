"""`--html` and `--traces` of `sweep` and `check`."""

from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.options import stacked

if TYPE_CHECKING:
    from harness_lab.sweep.engine.results import Results, Trial
    from harness_lab.sweep.gate.baseline import Baseline
    from harness_lab.sweep.gate.verdict import GateVerdict

DEFAULT_TRACES = 200

html_option = click.option("--html", metavar="FILE", help="Write a self-contained HTML page.")
page_options = stacked(
    html_option,
    click.option(
        "--traces",
        type=click.IntRange(0),
        metavar="N",
        help="Run up to N trials again, and keep their traces in the --html and --json files. "
        f"Default: {DEFAULT_TRACES} or one for each worse cell, for the page only.",
    ),
)


def write_page(
    results: "Results",
    options: dict[str, Any],
    baseline: "Baseline | None" = None,
    comparison: "GateVerdict | None" = None,
) -> None:
    """Comes after the other files, which must stand even if a re-run goes wrong."""
    stores_traces = options["traces"] and options["json_file"]
    if not (options["html"] or stores_traces):
        return
    from harness_lab.cli.report.html.gate_rows import gate_rows
    from harness_lab.cli.report.html.sweep_page import write_sweep_page
    from harness_lab.sweep.trial_traces import save_with_traces

    gate = gate_rows(baseline, results, comparison) if baseline else None
    results = _with_traces(results, options, gate.trials if gate else [])
    if stores_traces:
        save_with_traces(results, options["json_file"])
    if options["html"]:
        write_sweep_page(options["html"], results, baseline, gate.comparison if gate else None)


def _with_traces(results: "Results", options: dict[str, Any], worse: list["Trial"]) -> "Results":
    from harness_lab.analysis.targets import load_bench
    from harness_lab.cli.report.html.examples import examples_in
    from harness_lab.cli.terminal_use import muted
    from harness_lab.sweep.bench import definition_of
    from harness_lab.sweep.engine.cost import Allowance
    from harness_lab.sweep.reruns import Reruns, can_be_rerun
    from harness_lab.sweep.trial_traces import with_traces

    most = options["traces"]
    if most is None:
        # What was sent to a cluster may not be fit to run here.
        most = 0 if options["scheduler"] else max(DEFAULT_TRACES, len(worse))
    chosen = list(filter(can_be_rerun, examples_in(results, worse)))[:most]
    allowance = Allowance(options["live_calls_left"])
    with muted():
        bench = load_bench(options["target"], options["checks"])
        results = with_traces(
            results,
            Reruns(definition_of(bench), results, allowance, options["timeout"], options["cache"]),
            chosen,
            set(worse),
        )
    if allowance.spent:
        click.echo(
            f"harness-lab: the re-runs for traces made {allowance.spent} more live calls", err=True
        )
    return results
