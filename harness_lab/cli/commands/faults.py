from typing import TYPE_CHECKING

import click

from harness_lab.cli.next_steps import again
from harness_lab.cli.options import checks_option, json_option, redact_option, verbose_option
from harness_lab.cli.reading import read_key, read_lines, targets

if TYPE_CHECKING:
    from harness_lab.analysis.targets import Target


@click.command("faults")
@targets(required=False)
@checks_option
@json_option
@verbose_option
@redact_option
def command(
    target: "Target | None", checks: str | None, json_file: str | None, verbose: bool
) -> None:
    """List the operators: the ways in which a sweep breaks a step.

    With a TARGET, those that apply to its steps. --verbose shows each on an example, or on what
    the steps really return.
    """
    from harness_lab.analysis.targets import load_bench, tally_of
    from harness_lab.cli.report import catalogue_text
    from harness_lab.cli.report.screen import screen
    from harness_lab.cli.report.terminal import show
    from harness_lab.cli.terminal_use import muted
    from harness_lab.core.files.writing import write_json

    tally = None
    if target is None:
        rows = catalogue_text.catalogue_rows()
    else:
        with muted():
            bench = load_bench(target, checks)
            rows, tally = catalogue_text.bench_rows(bench), tally_of(bench)
    parts = [*catalogue_text.catalogue_parts(rows, read_lines(tally), verbose)]
    end = [] if verbose else again("see what each one does", "--verbose")
    show(screen([*parts, *end], verbose=verbose))
    if json_file:
        write_json(json_file, catalogue_text.catalogue_document(rows) | read_key(tally))
