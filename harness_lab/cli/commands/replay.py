import sys
import time

import click

from harness_lab.cli.exits import Exit
from harness_lab.cli.next_steps import again
from harness_lab.cli.options import ignore_option, redact_option, verbose_option
from harness_lab.cli.outputs import comparison_options, write_comparison


@click.command("replay")
@click.argument("recording")
@click.option("--update", is_flag=True, help="Take the present behaviour as expected.")
@click.option(
    "--accept", metavar="ID", multiple=True, help="Take this incident as meant. May be repeated."
)
@ignore_option
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    help="Seconds that one run of the command may take.",
)
@click.option(
    "--allow-effects",
    is_flag=True,
    help="Where the command cannot be contained, run it all the same. Its tools are safe to call.",
)
@comparison_options
@verbose_option
@redact_option
@click.argument("program", metavar="-- COMMAND", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    recording: str,
    update: bool,
    accept: tuple[str, ...],
    ignore: tuple[str, ...],
    timeout: float | None,
    allow_effects: bool,
    verbose: bool,
    program: tuple[str, ...],
    **files: str | None,
) -> None:
    """Run a command with its HTTP answered from a recording, and say what changed.

    It needs no key, and nothing outside the command changes. Exits with 1 if there is an incident,
    and with 3 if a difference cannot be judged.
    """
    from harness_lab.analysis.replay.gate import Gate
    from harness_lab.cli.report.incident_text import comparison_report
    from harness_lab.cli.report.replay_text import last_errors, update_report
    from harness_lab.cli.report.terminal import show

    if update and accept:
        raise click.UsageError("--update takes every incident, so it does not go with --accept")
    start = time.monotonic()
    gate = Gate(recording, program, ignored=ignore, allow_effects=allow_effects, timeout=timeout)
    verdict = gate.update() if update else gate.accept(accept) if accept else gate.check()
    result = verdict.comparison
    write_comparison(result, files, recording, " ".join(program), time.monotonic() - start)
    if update:
        show(update_report(gate, result, verbose=verbose))
        return
    read = [f"Accepted {', '.join(accept)} in {gate.path}."] if accept else []
    end = last_errors(verdict.replayed) if result.incidents else []
    if result.incidents and not accept:
        end += again("if the first is meant, accept it", "--accept", result.incidents[0].id)
    show(comparison_report(result, verbose=verbose, read=read, end=end))
    if result.incidents or not result.conclusive:
        sys.exit(Exit.FOUND if result.incidents else Exit.INCONCLUSIVE)
