from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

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


@click.command("steps")
@target_argument
@click.option("--cases", type=click.IntRange(0), metavar="N", help="Run only the first N cases.")
@seed_option
@checks_option
@json_option
@redact_option
def command(
    target: "Target", cases: int | None, seed: int | None, checks: str | None, json_file: str | None
) -> None:
    """List the steps, their checks, and what could not be instrumented.

    Each case is run once, with no fault, to see which steps it calls.
    """
    from harness_lab.adapters.attached.listing import list_steps
    from harness_lab.bench import clean_runs
    from harness_lab.cli.muting import muted
    from harness_lab.files.writing import write_json
    from harness_lab.report.terminal import show
    from harness_lab.runtime.modes import BARE
    from harness_lab.targets import load_bench, tally_of

    bench = load_bench(target, checks)
    with muted():
        listing = list_steps(bench, islice(clean_runs(bench, BARE, seed=seed), cases))
    show_read(tally_of(bench), omissions=False)
    show(_lines(listing))
    if json_file:
        write_json(json_file, listing | read_key(tally_of(bench)))


def _lines(listing: dict[str, Any]) -> Iterator[str]:
    from harness_lab.report.terminal import table

    steps = listing["steps"]
    yield f"Steps: {len(steps)}. Cases run: {listing['cases']}."
    yield from table(
        ["step", "layer", "calls", "checks", "also"],
        ([s["step"], s["layer"], s["calls"], _rules(s), _traits(s)] for s in steps),
    )
    for check in listing["run_checks"]:
        yield f"Check on the whole run: {check['rule']}"
    if listing["cases"] and (idle := [step["step"] for step in steps if not step["calls"]]):
        yield f"Called by no case, so never broken: {', '.join(idle)}"
    for gap in listing["not_instrumented"]:
        yield f"Not instrumented: {gap['name']} ({gap['reason']})"
    for failed in listing["failed_cases"]:
        yield f"Case {failed['case']} failed, so later steps may be missing: {failed['error']}"
    yield from (f"Note: {note}" for note in listing["notes"])


def _rules(step: dict[str, Any]) -> str:
    return ", ".join(check["rule"] for check in step["checks"]) or "(none)"


def _traits(step: dict[str, Any]) -> str:
    names = ("reference", "pure", "checker", "canaries", "costly", "timeout")
    return ", ".join(name for name in names if step[name])
