import shlex
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.exits import Exit, stop
from harness_lab.cli.next_steps import again
from harness_lab.cli.options import (
    checks_option,
    json_option,
    redact_option,
    target_argument,
    verbose_option,
)
from harness_lab.cli.reading import read_key, read_lines
from harness_lab.cli.spending import capped, cost_options

if TYPE_CHECKING:
    from harness_lab.analysis.targets import Target


@click.command("hunt")
@target_argument
@click.option("--mode", default="contract", show_default=True, help="The mode to escape from.")
@click.option("--seed", type=int, default=0, show_default=True, help="The seed of the search.")
@click.option(
    "--trials",
    "--budget",
    "budget",
    type=click.IntRange(1),
    default=5000,
    show_default=True,
    help="The most trials to run, shrinking included.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=60,
    show_default=True,
    help="Seconds after which a trial counts as hung.",
)
@click.option("--layers", metavar="LIST", help="Break only these layers.")
@click.option("--faults", metavar="LIST", help="Classes or operators. Default: all.")
@click.option("-o", "--output", metavar="FILE", help="Default: test_OPERATOR_in_STEP.py.")
@cost_options
@checks_option
@json_option
@verbose_option
@redact_option
def command(
    target: "Target",
    mode: str,
    seed: int,
    budget: int,
    timeout: float,
    layers: str | None,
    faults: str | None,
    output: str | None,
    checks: str | None,
    json_file: str | None,
    verbose: bool,
    **cost: Any,
) -> None:
    """Search for a fault that escapes, and write it as a pytest case.

    It draws cases, calls, fields and sizes of damage until a trial is silently wrong or misblamed,
    and then exits with 1.
    """
    from harness_lab.analysis.hunt.pytest_case import TargetArguments, write_pytest_case
    from harness_lab.analysis.hunt.search import hunt
    from harness_lab.analysis.targets import is_log, load_bench, tally_of
    from harness_lab.cli.report.hunt_text import hunt_document, hunt_parts
    from harness_lab.cli.report.screen import next_step, screen
    from harness_lab.cli.report.terminal import show
    from harness_lab.cli.report.trial_text import boundaries
    from harness_lab.cli.terminal_use import muted
    from harness_lab.core.files.writing import write_json
    from harness_lab.runtime.modes import mode_named
    from harness_lab.sweep.engine.options import Coverage, names_in

    coverage = Coverage((mode_named(mode),), seed, 1, names_in(layers), names_in(faults))
    with muted() as terminal:
        bench = load_bench(target, checks)
        with capped(bench, terminal, cost) as limited:
            result = hunt(limited, coverage, budget, timeout, cost["workers"])
    parts = [*hunt_parts(result, read_lines(tally_of(bench), omissions=False), bench.notes)]
    written = None
    if result.escape is not None:
        is_file = is_log(target) or str(target).endswith(".py") or ".py:" in str(target)
        written = write_pytest_case(
            result, result.escape, TargetArguments(target, checks, is_file), output
        )
        parts += boundaries(result.escape.attempt) if verbose else ()
        parts += ["", f"Wrote {written}, which fails for as long as this fault escapes."]
        parts += next_step("add a check, until this passes", shlex.join(["pytest", str(written)]))
    elif result.scored:
        parts += again("search other cases", "--seed", str(seed + 1))
    show(screen(parts, verbose=verbose))
    if json_file:
        write_json(json_file, hunt_document(result, written) | read_key(tally_of(bench)))
    if result.escape is not None:
        raise SystemExit(Exit.FOUND)
    if not result.scored:
        alarmed = result.false_alarms == result.cases
        reason = "the harness fails its clean runs" if alarmed else "no fault fired"
        stop(Exit.INCONCLUSIVE, f"nothing was scored: {reason}")
