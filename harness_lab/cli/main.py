"""The `harness-lab` command."""

from importlib import import_module
from typing import Any

import click

from harness_lab.cli import commands
from harness_lab.cli.exits import one_line_errors
from harness_lab.cli.paths import checking_paths
from harness_lab.cli.reading import WORDS, with_target_options
from harness_lab.core.errors import unknown_name
from harness_lab.core.version import __version__

# Each command, with its line in --help. Listing them here spares --help from importing them all.
GROUPS = {
    "Which layer did my change break?": {
        "watch": "Record a program, with no edit",
        "replay": "Gate a pull request: replay a recording, with no key and no effects",
        "record": "Run a bench, and store its traces as good runs",
        "compare": "Name the layer that changed between good runs and new ones",
        "diagnose": "Find the faults in runs or logs, and name their layer",
    },
    "Which bugs would I fail to find?": {
        "sweep": "Break each step on purpose, and show what is missed",
        "inject": "Break one step once, and show what changed",
        "hunt": "Search for a fault that escapes, and write it as a test",
        "report": "Show the stored results of a sweep again",
    },
    "Close the gaps, and keep them closed": {
        "learn": "Learn checks from healthy runs",
        "advise": "Find the smallest checks that close the misses",
        "check": "Gate CI: fail if a sweep is worse than its baseline",
    },
    "Set up": {
        "steps": "List a bench's steps and their checks",
        "faults": "List the ways to break a step",
        "proxy": "Stand between a harness and its model or MCP server",
    },
    "Demos": {
        "assemble": "Break a five-layer checkout harness in 20 ways",
        "tickets": "Triage support tickets with a state machine",
        "extraction": "Extract fields from contracts into SQLite",
        "upvote": "Let a browser agent upvote a story, and check its claim",
    },
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for group in GROUPS.values() for name in group)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for title, group in GROUPS.items():
            formatter.write_paragraph()
            formatter.write_text(title if title.endswith("?") else f"{title}:")
            with formatter.indentation():
                formatter.write_dl([(name.ljust(width), line) for name, line in group.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in self.list_commands(ctx):
            raise unknown_name("command", cmd_name, self.list_commands(ctx))
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return checking_paths(with_target_options(command))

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

    A TARGET is a bench (file.py, file.py:name, module:name, or a demo such as checkout), or logs or
    stored traces: one file or several, or a folder.

    \b
    Exit codes: 0 fine, 1 a regression or a fault found, 2 bad usage or input,
    3 inconclusive or nothing could be scored, 130 interrupted.
    """
