import sys
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.exits import Exit
from harness_lab.cli.next_steps import again
from harness_lab.cli.outputs import write_outputs, written
from harness_lab.cli.sweeping import run_sweep, stop_unless_scored, sweep_options

if TYPE_CHECKING:
    from harness_lab.sweep.engine.results import Results


@click.command("check")
@click.option("--baseline", "baseline_file", metavar="FILE", required=True, help="The baseline.")
@click.option("--update", is_flag=True, help="Write the baseline from this sweep.")
@click.option(
    "--noisy/--no-noisy",
    default=None,
    help="Allow for chance, by an exact test over cases. Default: if a second sweep differs.",
)
@sweep_options
def command(
    baseline_file: str, update: bool, noisy: bool | None, verbose: bool, **options: Any
) -> None:
    """Gate CI: sweep, and fail if anything is worse than the baseline.

    A cell is one (mode, step, operator). The gate also fails when a cell or a case disappears, or
    false alarms rise. It exits 3 where something could not be checked. The seeds and
    --max-trial-calls default to the baseline's. It also takes RECORDING -- COMMAND.
    """
    from harness_lab.cli.report.gate_text import gate_report
    from harness_lab.cli.report.screen import notes, screen
    from harness_lab.cli.report.tables import caveats
    from harness_lab.cli.report.terminal import show
    from harness_lab.sweep.gate.asking import first_sweep, second_sweep
    from harness_lab.sweep.gate.baseline import baseline_at
    from harness_lab.sweep.gate.noise import lack_of_cases
    from harness_lab.sweep.gate.verdict import judge, update_baseline

    before = baseline_at(baseline_file, required=not update, how_to_write="--update")
    options = first_sweep(options, before, update)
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

    def sweep_again() -> "Results | None":
        changes = second_sweep(options, results)
        return None if changes is None else run_sweep({**options, **changes, "json_file": None})

    comparison = judge(before, results, noisy=noisy, sweep_again=sweep_again)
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
