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
ignore_option = click.option(
    "--ignore",
    metavar="FIELD",
    multiple=True,
    help="A field or step that may vary. May be repeated.",
)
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


source_options = stacked(
    target_argument,
    click.option("--mode", default="contract", show_default=True, help="Which checks apply."),
    click.option("--seeds", type=click.IntRange(1), default=1, help="How many cases to generate."),
    seed_option,
    checks_option,
)


def _share(_context: click.Context, _option: click.Parameter, text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise click.BadParameter(f"{text!r} is no share of runs; write it like 1% or 0.01")
    return share


learning_options = stacked(
    target_argument,
    click.option(
        "--seeds", type=click.IntRange(1), help="How many cases to generate. Default: 40."
    ),
    seed_option,
    click.option("--no-memorize", is_flag=True, help="Store no values by id."),
    click.option("--group-by", metavar="KEY", help="The key that names a run's task."),
    click.option("--no-grouping", is_flag=True, help="Ignore task and customer keys."),
    click.option(
        "--false-alarms",
        metavar="SHARE",
        default="1%",
        callback=_share,
        help="The most healthy runs that may raise an alarm. Default: 1%.",
    ),
    redact_option,
)
