import sys
import time

import click

from harness_lab.cli.exits import Exit
from harness_lab.cli.next_steps import page_or_again
from harness_lab.cli.options import (
    ignore_option,
    redact_option,
    seed_option,
    verbose_option,
)
from harness_lab.cli.outputs import comparison_options, write_comparison
from harness_lab.cli.reading import skip_bad_option


@click.command("compare")
@click.argument("good")
@click.argument("new")
@click.option("--good", "more_good", metavar="LOG", multiple=True, help="One more good log.")
@click.option("--new", "more_new", metavar="LOG", multiple=True, help="One more new log.")
@skip_bad_option
@click.option("--seeds", type=click.IntRange(1), help="How many cases a bench generates.")
@seed_option
@click.option("--mode", default="contract", show_default=True, help="Which checks a bench applies.")
@ignore_option
@click.option("--group-by", metavar="KEY", help="The key that says which runs are of one task.")
@comparison_options
@verbose_option
@redact_option
def command(
    good: str,
    new: str,
    more_good: tuple[str, ...],
    more_new: tuple[str, ...],
    skip_bad: bool,
    seeds: int | None,
    seed: int | None,
    mode: str,
    ignore: tuple[str, ...],
    group_by: str | None,
    verbose: bool,
    **files: str | None,
) -> None:
    """Say which layer changed between good runs and new ones, and where.

    Each side is any TARGET: a bench, stored traces, a conversation log or spans. Cases that both
    sides have are aligned call by call, and the others are tested as a whole.

    Exits with 1 if there is an incident, and with 3 if a difference cannot be judged.
    """
    from harness_lab.analysis.compare.comparison import compare_runs
    from harness_lab.analysis.diagnose.sides import both_sides_of
    from harness_lab.analysis.targets import Target
    from harness_lab.cli.report.incident_text import comparison_report
    from harness_lab.cli.report.terminal import show
    from harness_lab.cli.terminal_use import muted, progress_bar
    from harness_lab.runtime.modes import mode_named

    targets = Target((good, *more_good), skip_bad), Target((new, *more_new), skip_bad)
    good, new = map(str, targets)
    start = time.monotonic()
    with muted() as terminal:
        with progress_bar(terminal, "Reading") as progress:
            sides = both_sides_of(*targets, mode_named(mode), seed, seeds, progress)
        with progress_bar(terminal, "Comparing") as progress:
            result = compare_runs(
                sides.good,
                sides.new,
                ignored=ignore,
                group_by=group_by,
                progress=progress,
                is_a_choice=sides.is_a_choice,
            )
    for side, tally in sorted(sides.tallies.items()):
        result.read[side] = tally.to_dict()
        result.notes += [f"{tally.source}: {omission}" for omission in tally.omissions()]
    if result.incidents:
        from harness_lab.analysis.blame.suspects import add_suspects_from_git

        add_suspects_from_git(result)
    write_comparison(result, files, good, new, time.monotonic() - start)
    read = [tally.headline() for _, tally in sorted(sides.tallies.items())]
    end = page_or_again("see the runs side by side", files["html"], "comparison.html")
    show(comparison_report(result, verbose=verbose, read=read, end=end if result.incidents else ()))
    if result.incidents or not result.conclusive:
        sys.exit(Exit.FOUND if result.incidents else Exit.INCONCLUSIVE)
