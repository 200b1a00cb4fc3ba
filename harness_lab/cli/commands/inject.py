import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.exits import Exit, stop
from harness_lab.cli.next_steps import again
from harness_lab.cli.options import (
    checks_option,
    json_option,
    redact_option,
    seed_option,
    target_argument,
    verbose_option,
)
from harness_lab.cli.reading import read_key, read_lines

if TYPE_CHECKING:
    from harness_lab.analysis.targets import Target
    from harness_lab.runtime.modes import Mode
    from harness_lab.sweep.bench import Bench
    from harness_lab.sweep.engine.trial import TrialRun


@click.command("inject")
@target_argument
@click.option("--step", "--layer", "step", required=True, help="The step or layer to break.")
@click.option("--fault", default="missing", show_default=True, help="A class or an operator.")
@click.option("--mode", "--modes", "modes", metavar="LIST", help="Default: all four.")
@seed_option
@click.option("--case", type=int, help="Default: the first case where the fault applies.")
@click.option("--call", type=click.IntRange(0), help="Hit only this call of the step, from 0.")
@click.option("--path", help="Hit only this part of the output, as in $.rows[0].price.")
@click.option("--magnitude", type=float, help="The size of the damage; 0.1 is 10%.")
@click.option("--mutant", metavar="NAME", help="The code fault that a sweep named so.")
@click.option(
    "--persistence",
    type=click.Choice(["persistent", "transient"]),
    default="persistent",
    help="Hit every call, or one that the seed picks.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="S",
    help="Count the trial as hung after S seconds.",
)
@checks_option
@json_option
@verbose_option
@redact_option
def command(
    target: "Target",
    modes: str | None,
    timeout: float | None,
    checks: str | None,
    json_file: str | None,
    verbose: bool,
    **aim: Any,
) -> None:
    """Break one step once, and show what changed and what was blamed.

    A sweep prints such a command for each miss. --verbose adds every call of the run. It also
    takes RECORDING -- COMMAND.
    """
    from harness_lab.analysis.targets import load_bench, tally_of
    from harness_lab.cli.last_resort import leave_behind
    from harness_lab.cli.report.screen import notes, screen
    from harness_lab.cli.report.terminal import show
    from harness_lab.cli.report.trial_changes import trial_parts
    from harness_lab.cli.report.trial_text import boundaries
    from harness_lab.cli.terminal_use import muted
    from harness_lab.sweep.bench import definition_of, harness_of
    from harness_lab.sweep.engine.options import modes_in
    from harness_lab.sweep.engine.score import SCORED
    from harness_lab.sweep.engine.single import results_of

    with muted():
        bench = load_bench(target, checks)
    chosen = modes_in(modes or harness_of(bench).default_modes)
    threads = threading.enumerate()
    attempts = _attempts(bench, chosen, aim, timeout)
    shown = next((each for each in attempts if each.trial.mode == "full"), attempts[-1])
    with muted():
        answer_of, ended = harness_of(bench).answer_of, shown.trial.outcome != "hung"
        answers = (answer_of(shown.clean), answer_of(shown.run)) if shown.run and ended else None
    verdict, *rest = trial_parts(attempts, shown, answers)
    parts = [verdict, *read_lines(tally_of(bench), omissions=False), *rest, notes(bench.notes)]
    if verbose:
        show(screen(parts, verbose=True))
        show(line for attempt in attempts for line in boundaries(attempt))
    else:
        show(screen([*parts, *again("see every call of the run", "--verbose")]))
    if json_file:
        results = results_of(definition_of(bench), attempts)
        results.extras |= read_key(tally_of(bench))
        results.save(json_file)
    if timeout and any(attempt.trial.outcome == "hung" for attempt in attempts):
        leave_behind(threads)
    if not any(attempt.trial.outcome in SCORED for attempt in attempts):
        stop(Exit.INCONCLUSIVE, f"nothing was scored: {attempts[0].trial.outcome}")


def _attempts(
    bench: "Bench", modes: tuple["Mode", ...], aim: dict[str, Any], timeout: float | None
) -> list["TrialRun"]:
    """The same fault and case in each mode."""
    from harness_lab.cli.last_resort import last_resort
    from harness_lab.cli.terminal_use import muted
    from harness_lab.core.errors import NothingToScore
    from harness_lab.runtime.deadline import Overdue
    from harness_lab.sweep.bench import timed

    with ExitStack() as stack:
        if timeout is not None:
            bench = timed(bench, timeout, stack.enter_context(last_resort(timeout)))
        stack.enter_context(muted())
        try:
            first = bench.inject(mode=modes[0], **aim)
            aim |= {"case": first.trial.case, "mutant": first.trial.mutant}
            return [first, *(bench.inject(mode=mode, **aim) for mode in modes[1:])]
        except Overdue:
            raise NothingToScore(f"a run with no fault did not end within {timeout:g} s") from None
