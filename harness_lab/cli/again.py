"""The command that is running, with more flags, as the next one to run."""

import os
import shlex

import click

from harness_lab.files.writing import is_stream

WORDS = "harness_lab.words"
_LONGEST = 300


def again(advice: str, *flags: str, without: str | None = None) -> list[str]:
    """The last lines of a screen. They have no command where it would not work when pasted."""
    from harness_lab.report.screen import next_step
    from harness_lab.report.terminal import safe_line

    name, *words = click.get_current_context().meta[WORDS]
    words = [word for word in words if word != without]
    # After `--`, a flag would be taken for an argument.
    words = [*flags, *words] if "--" in words else [*words, *flags]
    command = shlex.join(["harness-lab", name, *words])
    is_read_once = any(is_stream(word) and not os.path.isdir(word) for word in words)
    if is_read_once or len(command) > _LONGEST or safe_line(command) != command:
        change = f"with {shlex.join(flags)}" if flags else f"without {without}"
        return next_step(f"{advice}: this command {change}")
    return next_step(advice, command)
