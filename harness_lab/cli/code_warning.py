"""Warns, before anything runs, that code faults execute changed code."""

import click


def warn_of_code_faults(faults: str | None) -> None:
    from harness_lab.engine.options import names_in
    from harness_lab.faults.code.kinds import OPERATORS
    from harness_lab.faults.model import CODE

    # By name: a user's own operators are not known until the bench is loaded.
    if any(name == CODE or name in OPERATORS for name in names_in(faults)):
        click.echo(
            "harness-lab: warning: code faults execute changed copies of your code, with all its "
            "effects. Use test doubles or a sandbox.",
            err=True,
        )
