import os
import sys
from functools import partial
from typing import Any

import click

from harness_lab.cli.exits import Exit, stop
from harness_lab.cli.next_steps import again
from harness_lab.cli.outputs import write_outputs, written
from harness_lab.cli.sweeping import run_sweep, stop_unless_scored, sweep_options


@click.command("check")
@click.option("--baseline", "baseline_file", metavar="FILE", required=True, help="The baseline.")
@click.option("--update", is_flag=True, help="Write the baseline from this sweep.")
@click.option(
    "--noisy/--no-noisy",
    default=None,
    help="Allow for chance, by an exact test over cases. Default: if noise is measured.",
)
@sweep_options
def command(
    baseline_file: str, update: bool, noisy: bool | None, verbose: bool, **options: Any
) -> None:
    """Gate CI: sweep, and fail if anything is worse than the baseline.

    A cell is one (mode, step, operator). The gate also fails when a cell or a case disappears, or
    false alarms rise. The seeds, --max-trials and --max-trial-calls default to the baseline's.
    """
    from harness_lab.gate.baseline import baseline_at
    from harness_lab.gate.verdict import judge, lack_of_cases, update_baseline
    from harness_lab.report.gate_text import gate_report
    from harness_lab.report.screen import notes, screen
    from harness_lab.report.tables import caveats
    from harness_lab.report.terminal import show

    if options["changed"] is not None:
        stop(Exit.BAD_INPUT, "a baseline covers all lines, so use --changed with sweep")
    before = baseline_at(baseline_file, required=not update, how_to_write="--update")
    for name, value in before.sample.items() if before else ():
        if options[name] is None:
            options[name] = value
    results = run_sweep(options)

    if update or before is None:
        write_outputs(results, options, before)
        stop_unless_scored(results)
        now = update_baseline(baseline_file, results, before, noisy=noisy)
        parts = [f"Wrote {len(now.cells)} cells to {baseline_file}", *options["read"]]
        end = again("commit it, and have CI run", without="--update")
        if now.noisy and (lack := lack_of_cases(now, now.case_count)):
            parts.append(f"A check against it cannot pass, and will exit 3: {lack}.")
            end = ["", "Next: add cases, and run this command again."]
        show(screen([*parts, notes(caveats(results, brief=not verbose)), *end], verbose=verbose))
        return

    # The same replies again would make a varying model look steady.
    cache = options["cache"] and os.path.join(options["cache"], "again")
    anew = partial(run_sweep, {**options, "json_file": None, "resume": False, "cache": cache})
    capped = options["max_live_calls"] is not None
    comparison = judge(before, results, noisy=noisy, sweep_again=None if capped else anew)
    write_outputs(results, options, before, comparison)
    end = []
    if comparison.regressions:
        end = again("fix what got worse. If it is meant, accept it", "--update")
    elif (
        not results.unscored_modes
        and not comparison.doubts
        and (comparison.improvements or comparison.new_cells)
    ):
        end = again("hold later changes to these results", "--update")
    read = [*options["read"], *written(options)]
    show(gate_report(comparison, results, before, verbose=verbose, read=read, end=end))
    if comparison.regressions:
        sys.exit(Exit.FOUND)
    if len(results.unscored_modes) == len(results.modes):
        stop_unless_scored(results)
    if comparison.doubts:
        sys.exit(Exit.INCONCLUSIVE)
