"""How commands take a TARGET that may be a log, and say what they read of it."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.target_options import readers_in_use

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

            named = None if target is None else Target((target, *more_logs), skip_bad)
            return command(target=named, **options)

        more_logs = click.argument("more_logs", nargs=-1, metavar="[LOG]...")
        return click.argument("target", required=required)(more_logs(skip_bad_option(with_target)))

    return decorate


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
