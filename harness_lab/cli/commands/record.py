from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.options import redact_option
from harness_lab.cli.reading import show_read
from harness_lab.cli.sources import source_options

if TYPE_CHECKING:
    from harness_lab.targets import Target


@click.command("record")
@source_options
@click.option("-o", "--output", metavar="FILE", required=True, help="Where to store the traces.")
@click.option("--repeats", type=click.IntRange(1), help="How often to run each case. Default: 3.")
@redact_option
def command(target: "Target", mode: str, output: str, repeats: int | None, **options: Any) -> None:
    """Run each case with no injection, and store the traces.

    `compare FILE TARGET` holds later runs against them, and learns from the repeats of a case
    what varies by itself. Every repeat really runs the harness's tools.
    """
    from harness_lab.cli.muting import muted
    from harness_lab.diagnose.cases import status_of
    from harness_lab.diagnose.sources import REPEATS, runs_in
    from harness_lab.logs.traces import write_traces
    from harness_lab.records.run import Run
    from harness_lab.report.terminal import show
    from harness_lab.runtime.modes import mode_named

    source = runs_in(target, mode_named(mode), repeats=repeats or REPEATS, **options)
    statuses: Counter[str] = Counter()

    def runs() -> Iterator[Run]:
        while True:
            # Only the harness is muted, since FILE may be standard output.
            with muted():
                case = next(source.cases, None)
            if case is None:
                return
            if not case.unknown:
                statuses[status_of(case.run)] += 1
                yield case.run

    write_traces(output, runs())
    show_read(source.tally)
    show([f"Wrote {statuses.total()} traces to {output}"])
    if statuses["fault"]:
        show([f"Note: {statuses['fault']} of them show a fault, and will not count as good runs."])
