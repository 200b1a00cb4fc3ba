"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from harness_lab.cli.reading import targets
from harness_lab.core.values.redaction import redact

F = TypeVar("F", bound=Callable[..., Any])


def stacked(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _add_patterns(_context: click.Context, _option: click.Parameter, patterns: list[str]) -> None:
    for pattern in patterns:
        redact(pattern)


target_argument = targets()
checks_option = click.option("--checks", metavar="FILE", help="Add the checks in this file.")
seed_option = click.option("--seed", type=int, help="The first seed. Default: the bench's own.")
json_option = click.option("--json", "json_file", metavar="FILE", help="Write the result as JSON.")
verbose_option = click.option(
    "-v", "--verbose", is_flag=True, help="Show everything. Default: at most 40 lines."
)
redact_option = click.option(
    "--redact",
    metavar="REGEX",
    multiple=True,
    expose_value=False,
    callback=_add_patterns,
    help="Also keep text that matches out of all output. May be repeated.",
)
