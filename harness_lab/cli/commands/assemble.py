from pathlib import Path
from typing import TYPE_CHECKING

import click

from harness_lab.cli.exits import Exit, stop
from harness_lab.core.errors import unknown_name
from harness_lab.core.files.destinations import require_writable
from harness_lab.core.files.kinds import Kind

if TYPE_CHECKING:
    from harness_lab.runtime.modes import Mode
    from harness_lab.sweep.bench import Bench
    from harness_lab.sweep.engine.results import Results

RESULTS_FILE = Path("out/harness/L06/assemble.json")
SHEET_FILE = Path("data/harness-l06-assemble.md")


@click.command("assemble")
@click.option("--seed", default=7, show_default=True, help="Picks the shopping list.")
@click.option(
    "--rows", type=click.IntRange(1, 10_000), default=6, show_default=True, help="Its length."
)
@click.option("--sweep", "seeds", type=click.IntRange(1), default=1, help="Run this many seeds.")
@click.option("--modes", metavar="LIST", help="Of bare,contract,full,hardened. Default: all.")
@click.option("--write-evidence", is_flag=True, help=f"Write {RESULTS_FILE} and {SHEET_FILE}.")
@click.option("--inject", "layer", metavar="LAYER", help="Break this one layer instead.")
@click.option("--fault", help="With --inject: a class or an operator. Default: missing.")
@click.option("--verbose", is_flag=True, help="With --inject: show what crossed each boundary.")
def command(
    seed: int,
    rows: int,
    seeds: int,
    modes: str | None,
    write_evidence: bool,
    layer: str | None,
    fault: str | None,
    verbose: bool,
) -> None:
    """The demonstration: break each of the checkout bench's five layers in four ways."""
    from harness_lab.analysis.advise.points import observation_points, sweep_observation_points
    from harness_lab.cli.report.sweep_tables import sweep_report
    from harness_lab.cli.report.terminal import show, table
    from harness_lab.demos.checkout.assembly import DEFAULT_ROWS, checkout_bench
    from harness_lab.sweep.engine.options import modes_in

    bench, chosen = checkout_bench(rows), modes_in(modes)
    if layer is not None:
        if write_evidence or seeds > 1:
            stop(Exit.BAD_INPUT, "--inject runs one trial; leave out --sweep and --write-evidence")
        _inject(bench, layer, fault or "missing", chosen, seed, verbose)
        return
    if fault is not None:
        stop(Exit.BAD_INPUT, "--fault goes with --inject LAYER")

    if write_evidence:
        require_writable(RESULTS_FILE, Kind.RESULTS)
        require_writable(SHEET_FILE, Kind.EVIDENCE)
        for suffix in (".png", ".svg"):
            require_writable(RESULTS_FILE.with_suffix(suffix), Kind.FIGURE)
    results = bench.sweep(seed=seed, seeds=seeds, modes=chosen)
    results.source = {"target": "checkout"} | ({} if rows == DEFAULT_ROWS else {"rows": rows})
    points = observation_points(sweep_observation_points(bench, seed=seed))
    results.extras["observation_points"] = points
    show(sweep_report(results, tables_for_seed=seed))
    show([f"== Single observation points (seed {seed}) =="])
    show(table(["point", "detected", "localized"], ([p, *n.values()] for p, n in points.items())))
    if write_evidence:
        rerun = f"harness-lab assemble --seed {seed} --rows {rows} --sweep {seeds}"
        rerun += f"{f' --modes {modes}' if modes else ''} --write-evidence"
        show(["", *(f"Wrote {path}" for path in _write_evidence(bench, results, rerun))])


def _inject(
    bench: "Bench", layer: str, fault: str, modes: tuple["Mode", ...], seed: int, verbose: bool
) -> None:
    from harness_lab.cli.report.terminal import show
    from harness_lab.cli.report.trial_text import boundaries, verdict_table
    from harness_lab.demos.checkout.assembly import LAYERS, total_of

    if layer not in LAYERS:
        raise unknown_name("layer", layer, LAYERS)
    attempts = [bench.inject(layer, fault, mode=mode, seed=seed) for mode in modes]
    show([f"True total: {total_of(attempts[0].clean.output)}"])
    show(verdict_table(attempts))
    for attempt in attempts if verbose else ():
        show(boundaries(attempt))


def _write_evidence(bench: "Bench", results: "Results", rerun: str) -> list[Path]:
    from harness_lab.cli.report.figures import write_outcomes_figure
    from harness_lab.cli.report.markdown import write_evidence_sheet

    # Only the gate reads these, and the evidence should change only when a figure does.
    for key in ("scoring", "fingerprints"):
        results.extras.pop(key, None)
    results.save(RESULTS_FILE)
    caption = f"Checkout bench: 20 injection points, {results.options['seeds']} seeds"
    figures = write_outcomes_figure(RESULTS_FILE.with_suffix(""), results, caption)
    title = "Evidence: the checkout bench"
    write_evidence_sheet(SHEET_FILE, bench, results, title=title, command=rerun, figure=figures[0])
    return [RESULTS_FILE, SHEET_FILE, *figures]
