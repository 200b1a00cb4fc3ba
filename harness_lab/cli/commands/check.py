import sys
from pathlib import Path
from typing import Any

import click

from harness_lab.cli.exits import Exit, stop
from harness_lab.cli.outputs import write_outputs
from harness_lab.cli.sweeping import COVERAGE_OPTIONS, run_sweep, stop_unless_scored, sweep_options


@click.command("check")
@click.option("--baseline", "baseline_file", metavar="FILE", required=True, help="The baseline.")
@click.option("--update", is_flag=True, help="Write the baseline from this sweep.")
@sweep_options
def command(baseline_file: str, update: bool, **options: Any) -> None:
    """The CI gate: fail if any cell is worse than its baseline.

    A cell is one (mode, step, operator). The gate also fails when a cell disappears or false alarms
    rise. Options that are not given are taken from the baseline.
    """
    from harness_lab.report.terminal import show
    from harness_lab.sweep.baseline import Baseline
    from harness_lab.sweep.gate import compare

    exists = Path(baseline_file).exists()
    if not (exists or update):
        stop(Exit.BAD_INPUT, f"no baseline at {baseline_file}; write it with --update")
    before = Baseline.load(baseline_file) if exists else None
    for name in COVERAGE_OPTIONS if before else ():
        if options[name] is None and before:
            options[name] = before.options.get(name)

    results = run_sweep(options)
    write_outputs(results, options, before)
    now = Baseline.of(results)
    if update or before is None:
        stop_unless_scored(results)
        now.save(baseline_file)
        show([f"Wrote {len(now.cells)} cells to {baseline_file}"])
        return

    comparison = compare(before, now)
    show(f"new     {line}" for line in comparison.new_cells)
    show(f"better  {line}" for line in comparison.improvements)
    show(f"WORSE   {line}" for line in comparison.regressions)
    if not now.cells:
        stop_unless_scored(results)
    if comparison.regressions:
        show([f"FAILED: {len(comparison.regressions)} regressions against {baseline_file}"])
        sys.exit(Exit.FOUND)
    show([f"OK: none of {len(before.cells)} cells is worse than {baseline_file}"])
