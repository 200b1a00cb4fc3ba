"""What `learn` and `advise` share: the options that say what to learn from."""

import click

from harness_lab.cli.options import redact_option, seed_option, stacked, target_argument

learning_options = stacked(
    target_argument,
    click.option(
        "--seeds", type=click.IntRange(1), help="How many cases to generate. Default: 40."
    ),
    seed_option,
    click.option("--no-memorize", is_flag=True, help="Store no values by id, and no vocabulary."),
    click.option("--no-grouping", is_flag=True, help="Count runs of one customer as independent."),
    redact_option,
)
