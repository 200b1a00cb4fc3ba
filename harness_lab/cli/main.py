"""The `harness-lab` command."""

import pkgutil
from importlib import import_module
from typing import Any

import click

from harness_lab.cli import commands
from harness_lab.cli.again import WORDS
from harness_lab.cli.exits import one_line_errors
from harness_lab.cli.paths import checking_paths
from harness_lab.cli.readers import taking_readers
from harness_lab.errors import unknown_name
from harness_lab.version import __version__


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in self.list_commands(ctx):
            raise unknown_name("command", cmd_name, self.list_commands(ctx))
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return checking_paths(taking_readers(command))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with one_line_errors():
            return super().parse_args(ctx, args)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        ctx.meta[WORDS] = list(args)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with one_line_errors():
            return super().invoke(ctx)


@click.group("harness-lab", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="harness-lab")
def main() -> None:
    """Break each layer of an agent harness on purpose, and measure whether the harness notices
    and names the guilty layer.

    A TARGET is a bundled bench (checkout, tickets, extraction, upvote), file.py:name, module:name,
    or a conversation log: one file or several, or a folder.

    \b
    Exit codes: 0 fine, 1 a regression or a fault found, 2 bad usage or input,
    3 inconclusive or nothing could be scored, 130 interrupted.
    """
