"""`--reader`, which every command that takes a log has."""

import copy
import os
from typing import Any

import click

from harness_lab.files.modules import READERS_VARIABLE

_LOG_ARGUMENTS = ("target", "targets", "good")


def readers_in_use() -> list[str]:
    return list(filter(None, os.environ.get(READERS_VARIABLE, "").split(os.pathsep)))


def taking_readers(command: click.Command) -> click.Command:
    """A copy of the command with the option, if it takes a log."""
    callback = command.callback
    if callback is None or not any(each.name in _LOG_ARGUMENTS for each in command.params):
        return command

    def name_then_run(readers: tuple[str, ...], **given: Any) -> Any:
        before = os.environ.get(READERS_VARIABLE, "")
        os.environ[READERS_VARIABLE] = os.pathsep.join(filter(None, [*readers, before]))
        try:
            return callback(**given)
        finally:
            os.environ[READERS_VARIABLE] = before

    option = click.Option(
        ["--reader", "readers"],
        multiple=True,
        metavar="FILE",
        help="A Python file or module with an @hl.log_reader for a log format of your own.",
    )
    extended = copy.copy(command)
    extended.params, extended.callback = [*command.params, option], name_then_run
    return extended
