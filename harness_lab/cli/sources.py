"""What `diagnose` and `record` share: the options that choose the runs."""

import click

from harness_lab.cli.options import checks_option, seed_option, stacked, target_argument

source_options = stacked(
    target_argument,
    click.option("--mode", default="contract", show_default=True, help="Which checks apply."),
    click.option("--seeds", type=click.IntRange(1), default=1, help="How many cases to generate."),
    seed_option,
    checks_option,
)
