"""How commands take a TARGET that may be a log, and say what they read of it."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from harness_lab.logs.tally import Tally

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
            from harness_lab.targets import Target

            named = None if target is None else Target((target, *more_logs), skip_bad)
            return command(target=named, **options)

        more_logs = click.argument("more_logs", nargs=-1, metavar="[LOG]...")
        return click.argument("target", required=required)(more_logs(skip_bad_option(with_target)))

    return decorate


def show_read(tally: "Tally | None", *, omissions: bool = True) -> None:
    """Says what was read, if a log was. A report that has notes names the omissions itself."""
    from harness_lab.report.terminal import show

    if tally is not None:
        show([tally.headline(), *(tally.omissions() if omissions else ())])


def read_key(tally: "Tally | None") -> dict[str, Any]:
    """What a command's JSON gains, if a log was read."""
    return {} if tally is None else {"read": tally.to_dict()}
