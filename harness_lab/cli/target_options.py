"""`--reader` and `--allow-effects`, which every command that takes a TARGET has."""

import copy
import os
from typing import Any

import click

from harness_lab.core.files.modules import READERS_VARIABLE
from harness_lab.runtime.effects import ALLOW_VARIABLE

_TARGET_ARGUMENTS = ("target", "targets", "good")


def readers_in_use() -> list[str]:
    return list(filter(None, os.environ.get(READERS_VARIABLE, "").split(os.pathsep)))


def with_target_options(command: click.Command) -> click.Command:
    """A copy of the command with the options, if it takes a TARGET.

    Both act through the environment, since they bear on a target as it is loaded, in any process.
    """
    callback = command.callback
    if callback is None or not any(each.name in _TARGET_ARGUMENTS for each in command.params):
        return command

    def set_then_run(readers: tuple[str, ...], allow_effects: bool, **given: Any) -> Any:
        before = {name: os.environ.get(name, "") for name in (READERS_VARIABLE, ALLOW_VARIABLE)}
        os.environ[READERS_VARIABLE] = os.pathsep.join([*readers, *readers_in_use()])
        if allow_effects:
            os.environ[ALLOW_VARIABLE] = "1"
        try:
            return callback(**given)
        finally:
            os.environ.update(before)

    reader = click.Option(
        ["--reader", "readers"],
        multiple=True,
        metavar="FILE",
        help="A Python file or module with an @hl.log_reader for a log format of your own.",
    )
    effects = click.Option(
        ["--allow-effects"],
        is_flag=True,
        help="The bench's tools are safe to call many times, with damaged arguments. "
        "Default: stop at the first effect on a file, database, connection or process.",
    )
    extended = copy.copy(command)
    extended.params, extended.callback = [*command.params, reader, effects], set_then_run
    return extended
