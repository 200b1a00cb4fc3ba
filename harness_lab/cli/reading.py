"""How commands take a TARGET, with `--reader` and `--allow-effects`, and say what they read."""

import copy
import os
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from harness_lab.core.files.modules import READERS_VARIABLE
from harness_lab.recorder.effects import ALLOW_VARIABLE

# Where the context keeps the command line, from the command's name on.
WORDS = "harness_lab.words"
_RUN_A_PROGRAM = ("sweep", "check", "inject", "steps", "advise")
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


if TYPE_CHECKING:
    from harness_lab.analysis.targets import Target
    from harness_lab.chat.logs.tally import Tally

skip_bad_option = click.option(
    "--skip-bad", is_flag=True, help="Go past the broken lines of a log, and count them."
)


def targets(*, required: bool = True) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Gives a command `target`: one `Target` of its arguments and `--skip-bad`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def with_target(
            target: str | None, more_logs: tuple[str, ...], skip_bad: bool, **options: Any
        ) -> Any:
            from harness_lab.analysis.targets import Target

            context = click.get_current_context()
            program = _after_dashes(context.meta.get(WORDS, []), more_logs)
            if program and context.command.name not in _RUN_A_PROGRAM:
                raise click.UsageError(f"{context.command.name} runs no command; leave out the --")
            logs = more_logs[: len(more_logs) - len(program)]
            named = None if target is None else Target((target, *logs), skip_bad, program)
            return command(target=named, **options)

        more_logs = click.argument("more_logs", nargs=-1, metavar="[LOG]...")
        return click.argument("target", required=required)(more_logs(skip_bad_option(with_target)))

    return decorate


def _after_dashes(words: list[str], arguments: tuple[str, ...]) -> tuple[str, ...]:
    """The command. There is none where the target itself comes after the `--`."""
    after = tuple(words[words.index("--") + 1 :]) if "--" in words else ()
    return after if len(after) <= len(arguments) else ()


def read_lines(tally: "Tally | None", *, omissions: bool = True) -> list[str]:
    """What was read, if a log was. A report that has notes names the omissions itself."""
    if tally is None:
        return []
    return [tally.headline(), *(tally.omissions() if omissions else ())]


def show_read(tally: "Tally | None", *, omissions: bool = True) -> None:
    from harness_lab.cli.report.terminal import show

    show(read_lines(tally, omissions=omissions))


def source_of(target: "Target", checks: str | None = None) -> dict[str, Any]:
    """What another command needs to load the same bench."""
    more = {"readers": readers_in_use(), "checks": checks}
    return target.to_dict() | {key: value for key, value in more.items() if value}


def read_key(tally: "Tally | None") -> dict[str, Any]:
    """What a command's JSON gains, if a log was read."""
    return {} if tally is None else {"read": tally.to_dict()}
