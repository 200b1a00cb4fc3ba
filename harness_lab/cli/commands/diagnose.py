import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.exits import Exit
from harness_lab.cli.next_steps import a_sweep, page_or_again
from harness_lab.cli.options import json_option, redact_option, source_options, verbose_option
from harness_lab.cli.outputs import personal_data_option
from harness_lab.cli.pages import html_option
from harness_lab.cli.reading import read_lines

if TYPE_CHECKING:
    from harness_lab.analysis.targets import Target


@click.command("diagnose")
@source_options
@click.option(
    "--against",
    metavar="GOOD",
    multiple=True,
    help="Compare with the good runs that `record` stored. May be repeated.",
)
@click.option(
    "--ignore",
    metavar="FIELD",
    multiple=True,
    help="With --against: a field that may vary, by name. May be repeated.",
)
@json_option
@html_option
@verbose_option
@redact_option
@personal_data_option
def command(
    target: "Target",
    mode: str,
    checks: str | None,
    against: tuple[str, ...],
    ignore: tuple[str, ...],
    json_file: str | None,
    html: str | None,
    verbose: bool,
    **seeding: Any,
) -> None:
    """Find the faults in runs as they are, and name the layer of each.

    TARGET may also be stored traces, a conversation log or spans, in files or folders.

    Exits with 1 if a case shows a fault, and with 3 if no case could be judged. A guardrail's no,
    a failure that a retry put right and what is merely unusual are reported, and are not faults.
    """
    from harness_lab.analysis.diagnose.diagnoses import diagnose_all, good_runs
    from harness_lab.analysis.diagnose.sources import runs_in
    from harness_lab.chat.logs.log_files import STORED_TRACES
    from harness_lab.chat.logs.tally import RECORDING
    from harness_lab.cli.report.diagnosis_text import diagnosis_parts
    from harness_lab.cli.report.screen import screen
    from harness_lab.cli.report.terminal import show
    from harness_lab.cli.terminal_use import muted
    from harness_lab.runtime.modes import mode_named

    if ignore and not against:
        raise click.UsageError("--ignore applies only with --against")
    with muted():
        source = runs_in(target, mode_named(mode), checks, **seeding)
        good, good_tally = None, None
        if against:
            good, good_tally = good_runs(replace(target, names=against), **seeding)
        diagnoses = diagnose_all(source, good, checks, ignore)
    if json_file:
        diagnoses.save(json_file)
    if html:
        from harness_lab.cli.report.html.diagnosis_page import write_diagnosis_page

        write_diagnosis_page(html, diagnoses, str(target))
    read = [*read_lines(good_tally), *read_lines(source.tally, omissions=False)]
    parts = [*diagnosis_parts(diagnoses, read, verbose)]
    formats = list(source.tally.formats) if source.tally else []
    if any(report.findings for report in diagnoses.reports):
        parts += page_or_again("see each case turn by turn", html, "diagnosis.html")
    elif diagnoses.counts["healthy"] and not {STORED_TRACES, RECORDING} & set(formats):
        parts += a_sweep("see which faults these checks would miss", target, checks)
    show(screen(parts, verbose=verbose))
    if diagnoses.counts["fault"]:
        sys.exit(Exit.FOUND)
    if diagnoses.counts["cannot_judge"] == len(diagnoses.reports):
        sys.exit(Exit.INCONCLUSIVE)
