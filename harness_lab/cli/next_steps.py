"""The last lines of a screen. They hold a command only where it would work when pasted."""

import os
import shlex
from typing import TYPE_CHECKING

import click

from harness_lab.cli.reading import WORDS, source_of
from harness_lab.core.files.writing import is_stream

if TYPE_CHECKING:
    from harness_lab.analysis.targets import Target

_LONGEST = 300
_TRIALS_OF_A_LOG = 500


def again(advice: str, *flags: str, without: str | None = None) -> list[str]:
    """The command that is running, with other flags."""
    name, *words = (word for word in click.get_current_context().meta[WORDS] if word != without)
    # After `--`, a flag would be taken for an argument.
    words = [*flags, *words] if "--" in words else [*words, *flags]
    change = f"with {shlex.join(flags)}" if flags else f"without {without}"
    return offered(advice, shlex.join(["harness-lab", name, *words]), f"this command {change}")


def a_sweep(advice: str, target: "Target", checks: str | None, *flags: object) -> list[str]:
    """A first sweep, in one mode. For a log it takes a sample."""
    from harness_lab.analysis.targets import is_log
    from harness_lab.cli.report.commands import command_on

    if is_log(target):
        flags += ("--max-trials", _TRIALS_OF_A_LOG)
    flags = flags if "--modes" in flags else ("--modes", "contract", *flags)
    return offered(advice, command_on(source_of(target, checks), "sweep", *flags), "a sweep")


def page_or_again(advice: str, html: str | None, name: str) -> list[str]:
    from harness_lab.cli.report.screen import next_step

    return next_step(f"open {html}") if html else again(advice, "--html", name)


def offered(advice: str, command: str, in_words: str) -> list[str]:
    """`in_words` stands for a command that is too long, holds a secret, or reads a pipe."""
    from harness_lab.cli.report.screen import next_step
    from harness_lab.cli.report.terminal import safe_line

    has_pipe = any(is_stream(word) and not os.path.isdir(word) for word in shlex.split(command))
    if has_pipe or len(command) > _LONGEST or safe_line(command) != command:
        return next_step(f"{advice}: run {in_words}")
    return next_step(advice, command)
