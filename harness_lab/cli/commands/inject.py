from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.code_warning import warn_of_code_faults
from harness_lab.cli.exits import Exit, stop
from harness_lab.cli.options import (
    checks_option,
    json_option,
    redact_option,
    seed_option,
    target_argument,
)
from harness_lab.cli.reading import read_key, show_read

if TYPE_CHECKING:
    from harness_lab.targets import Target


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
@checks_option
@json_option
@redact_option
def command(
    target: "Target", modes: str | None, checks: str | None, json_file: str | None, **aim: Any
) -> None:
    """Run one trial and show it step by step.

    Like a sweep, this really runs the harness's tools, with damaged arguments.
    """
    from harness_lab.bench import definition_of
    from harness_lab.cli.muting import muted
    from harness_lab.engine.options import modes_in
    from harness_lab.engine.score import SCORED
    from harness_lab.engine.single import results_of
    from harness_lab.report.terminal import show
    from harness_lab.report.trial_text import boundaries, verdict_table
    from harness_lab.targets import load_bench, tally_of

    chosen = modes_in(modes)
    warn_of_code_faults(aim["fault"])
    with muted():
        bench = load_bench(target, checks)
        attempts = [bench.inject(mode=chosen[0], **aim)]
        aim |= {"case": attempts[0].trial.case, "mutant": attempts[0].trial.mutant}
        attempts += [bench.inject(mode=mode, **aim) for mode in chosen[1:]]
    show_read(tally_of(bench), omissions=False)
    show(verdict_table(attempts))
    for attempt in attempts:
        show(boundaries(attempt))
    show(f"Note: {note}" for note in bench.notes)
    if json_file:
        results = results_of(definition_of(bench), attempts)
        results.extras |= read_key(tally_of(bench))
        results.save(json_file)
    if not any(attempt.trial.outcome in SCORED for attempt in attempts):
        stop(Exit.INCONCLUSIVE, f"nothing was scored: {attempts[0].trial.outcome}")
