"""What `learn` and `advise` share: the options that say what to learn from."""

import click

from harness_lab.cli.options import redact_option, seed_option, stacked, target_argument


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
