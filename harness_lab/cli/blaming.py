"""The options of `replay --blame`, and the replay that they ask for."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.options import stacked
from harness_lab.cli.terminal_use import progress_count

if TYPE_CHECKING:
    from harness_lab.analysis.replay.gate import Gate, Verdict

_PROGRESS_WIDTH = 50


@dataclass(frozen=True)
class BlameOptions:
    is_asked: bool
    base: str | None
    blame_runs: int
    blame_seconds: float
    workers: int
    no_reach: bool


_options = stacked(
    click.option(
        "--blame",
        "is_asked",
        is_flag=True,
        help="Find the guilty lines, in your change or in a package, by undoing parts of it.",
    ),
    click.option(
        "--base", metavar="REF", help="The good revision. By default, the recording's commit."
    ),
    click.option(
        "--blame-runs",
        type=click.IntRange(1),
        default=60,
        show_default=True,
        metavar="N",
        help="The most replays that --blame may add.",
    ),
    click.option(
        "--blame-seconds",
        type=click.FloatRange(0, min_open=True),
        default=600,
        show_default=True,
        metavar="S",
        help="The longest that --blame may search.",
    ),
    click.option(
        "--workers",
        type=click.IntRange(1),
        default=1,
        metavar="N",
        help="With --blame, run N replays at a time.",
    ),
    click.option(
        "--no-reach", is_flag=True, help="Spare the replay that shows which changed lines ran."
    ),
)


def blame_options(command: Callable[..., None]) -> Any:
    """The command is given them together, as `blame`."""

    @wraps(command)
    def gathering(**given: Any) -> None:
        own = {each.name: given.pop(each.name) for each in fields(BlameOptions)}
        command(blame=BlameOptions(**own), **given)

    return _options(gathering)


def blamed_check(gate: "Gate", options: BlameOptions) -> "Verdict":
    from harness_lab.analysis.blame.blaming import Blame
    from harness_lab.analysis.blame.experiments import Budget

    with progress_count(sys.stderr if sys.stderr.isatty() else None) as show:
        blame = Blame(gate, options.base, lambda text: show(text.ljust(_PROGRESS_WIDTH)))
        verdict = gate.check()
        if options.is_asked and verdict.comparison.incidents:
            budget = Budget(options.blame_runs, options.blame_seconds, options.workers)
            result = blame.by_experiment(verdict, budget)
        else:
            result = blame.without_experiments(verdict, traces=not options.no_reach)
    return replace(verdict, comparison=result)
