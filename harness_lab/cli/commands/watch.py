import shlex
import signal
import sys
from contextlib import suppress

import click

from harness_lab.cli.next_steps import offered
from harness_lab.cli.options import redact_option, verbose_option
from harness_lab.core.errors import UsageError


@click.command("watch", context_settings={"allow_interspersed_args": False})
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Where to store the recording, in place of an earlier one.",
)
@click.option("--checks", metavar="FILE", help="A checks file to apply, as `learn` writes it.")
@click.option(
    "--step",
    "steps",
    metavar="NAME=LAYER",
    multiple=True,
    help="Record a function as a step, as in app.memory.trim=context. May be repeated.",
)
@click.option(
    "--sample", type=click.FloatRange(0, 1), default=1.0, help="The share of runs to watch."
)
@click.option(
    "--proxy",
    is_flag=True,
    help="Record a program in any language, by pointing OPENAI_BASE_URL and ANTHROPIC_BASE_URL "
    "at a proxy.",
)
@verbose_option
@redact_option
@click.argument("program", metavar="-- COMMAND", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    output: str | None,
    checks: str | None,
    steps: tuple[str, ...],
    sample: float,
    proxy: bool,
    verbose: bool,
    program: tuple[str, ...],
) -> None:
    """Run a program with no edit, and record what it does.

    Each conversation is a run, and under pytest each test is. The command's output and exit code
    pass through; what was seen is said on standard error at the end. A program that is not
    Python needs --proxy.
    """
    from harness_lab.adapters.watching.launch import run_watched
    from harness_lab.adapters.watching.runs import runs_of
    from harness_lab.checks.checkset import CheckSet
    from harness_lab.cli.report.screen import screen
    from harness_lab.cli.report.terminal import safe_line
    from harness_lab.cli.report.watch_text import watch_parts

    if proxy and (steps or sample < 1):
        raise UsageError("--step and --sample work inside Python, and do not go with --proxy")
    named = dict(map(_name_and_layer, steps))
    try:
        CheckSet.of(checks)
    except UsageError as error:
        click.echo(
            safe_line(f"harness-lab: going on with the stock checks only: {error}"), err=True
        )
        checks = None
    watched = run_watched(program, output, named, sample, through_proxy=proxy)
    runs = list(runs_of(watched.recording, CheckSet.of(checks)))
    parts = [*watch_parts(watched, runs, output, named)]
    if output and watched.is_stored and any(run.faults for run in runs):
        parts += _diagnosing(output, checks)
    elif output and watched.is_stored and len(runs) > 1:
        parts += _replaying(output, program)
    elif output and not watched.is_stored and not watched.troubles:
        parts.append(f"harness-lab: no run was stored, so {output} was not replaced.")
    for line in screen(parts, verbose=verbose):
        click.echo(safe_line(line), err=True)
    if watched.status < 0:
        with suppress(OSError, ValueError):
            signal.signal(-watched.status, signal.SIG_DFL)
        signal.raise_signal(-watched.status)
    sys.exit(watched.status)


def _diagnosing(output: str, checks: str | None) -> list[str]:
    words = ["harness-lab", "diagnose", output, *(["--checks", checks] if checks else ())]
    return offered("see each fault", shlex.join(words), "diagnose")


def _replaying(output: str, program: tuple[str, ...]) -> list[str]:
    words = shlex.join(["harness-lab", "replay", output, "--update", "--", *program])
    return offered("take this behaviour as right, and replay it after each change", words, "replay")


def _name_and_layer(step: str) -> tuple[str, str]:
    name, _, layer = (part.strip() for part in step.partition("="))
    parts = name.replace(":", ".").split(".")
    if not layer or len(parts) < 2 or not all(parts):
        raise UsageError(f"--step takes NAME=LAYER, as in app.memory.trim=context, not {step!r}")
    return name, layer
