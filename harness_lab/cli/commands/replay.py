import os
import sys
import time

import click

from harness_lab.cli.blaming import BlameOptions, blame_options, blamed_check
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
@click.option(
    "--live",
    is_flag=True,
    help="Ask the model again where a conversation departed, renew the recording, and update.",
)
@click.option(
    "--case",
    metavar="WHICH",
    help="Only this conversation: its number, words that the user said, or a test's name.",
)
@click.option("-o", "--output", metavar="FILE", help="With --case, write it as a recording.")
@blame_options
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
@click.argument("program", metavar="-- COMMAND", nargs=-1, type=click.UNPROCESSED)
def command(
    recording: str,
    update: bool,
    accept: tuple[str, ...],
    live: bool,
    case: str | None,
    output: str | None,
    blame: BlameOptions,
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
    from harness_lab.analysis.replay.cases import write_case
    from harness_lab.analysis.replay.gate import Gate
    from harness_lab.cli.report.annotations import annotations_of
    from harness_lab.cli.report.incident_text import comparison_report
    from harness_lab.cli.report.replay_summary import write_replay_summary
    from harness_lab.cli.report.replay_text import case_report, last_errors, update_report
    from harness_lab.cli.report.terminal import show

    if blame.is_asked and (update or live or accept):
        raise click.UsageError("--blame does not go with --update, --live or --accept")
    _check_flags(update or live, bool(accept), case, output, bool(program))
    if case is not None and output:
        show(case_report(write_case(recording, case, output), output, is_last=not program))
        if not program:
            return
        recording, case = output, None
    start = time.monotonic()
    gate = Gate(
        recording, program, case=case, ignored=ignore, allow_effects=allow_effects, timeout=timeout
    )
    if live or update:
        verdict = gate.renew() if live else gate.update()
    else:
        verdict = gate.accept(accept) if accept else blamed_check(gate, blame)
    result, seconds = verdict.comparison, time.monotonic() - start
    write_comparison(result, files | {"markdown": None}, recording, " ".join(program), seconds)
    if summary := files["markdown"]:
        write_replay_summary(summary, gate, result)
    if gate.has_updated:
        show(update_report(gate, result, verbose=verbose))
        return
    read = [f"Accepted {', '.join(accept)} in {gate.path}."] if accept else []
    end = last_errors(verdict.replayed) if result.incidents else []
    if result.incidents and not (accept or case or output):
        end += again("if the first is meant, accept it", "--accept", result.incidents[0].id)
    show(comparison_report(result, verbose=verbose, read=read, end=end))
    if os.environ.get("GITHUB_ACTIONS") == "true":
        show(annotations_of(result))
    if result.incidents or not result.conclusive:
        sys.exit(Exit.FOUND if result.incidents else Exit.INCONCLUSIVE)


def _check_flags(
    updates: bool, accepts: bool, case: str | None, output: str | None, has_program: bool
) -> None:
    if updates and accepts:
        raise click.UsageError("--update and --live take every incident, so leave out --accept")
    if output and case is None:
        raise click.UsageError("-o writes one conversation; say which with --case")
    if case is not None and not output and (updates or accepts):
        raise click.UsageError(
            "what is expected is stored for a whole recording; write the case as one with -o FILE"
        )
    if not has_program and (updates or accepts or not output):
        raise click.UsageError("give the command to run after --, as in: -- python app.py")
