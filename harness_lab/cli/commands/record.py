import shlex
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.next_steps import offered
from harness_lab.cli.options import redact_option, source_options
from harness_lab.cli.reading import read_lines

if TYPE_CHECKING:
    from harness_lab.analysis.targets import Target


@click.command("record")
@source_options
@click.option("-o", "--output", metavar="FILE", required=True, help="Where to store the traces.")
@click.option("--repeats", type=click.IntRange(1), help="How often to run each case. Default: 3.")
@redact_option
def command(target: "Target", mode: str, output: str, repeats: int | None, **options: Any) -> None:
    """Run each case as it is, and store the traces as good runs.

    `compare FILE TARGET` holds later runs against them, and learns from the repeats of a case
    what varies by itself.
    """
    from harness_lab.analysis.diagnose.cases import status_of
    from harness_lab.analysis.diagnose.sources import REPEATS, runs_in
    from harness_lab.chat.logs.traces import write_traces
    from harness_lab.cli.report.screen import screen
    from harness_lab.cli.report.terminal import show
    from harness_lab.cli.terminal_use import muted
    from harness_lab.core.records.run import Run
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
    lines = [f"Wrote {statuses.total()} traces to {output}", *read_lines(source.tally)]
    if faulty := statuses["fault"]:
        lines.append(f"Note: {faulty} of them show a fault, and will not count as good runs.")
    advice, words = "see what was noticed in them", ["diagnose", output]
    if source.tally is None and not faulty:
        advice, words = "after a change, see which layer it moved", ["compare", output, str(target)]
        words += ["--seeds", str(options["seeds"])] * (options["seeds"] > 1)
        words += ["--seed", str(options["seed"])] * (options["seed"] is not None)
        words += ["--mode", mode] * (mode != "contract")
    show(screen([*lines, *offered(advice, shlex.join(["harness-lab", *words]), words[0])]))
