from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.learning import learning_options
from harness_lab.cli.options import checks_option, json_option
from harness_lab.cli.reading import read_key, show_read
from harness_lab.cli.spending import capped, cost_options

if TYPE_CHECKING:
    from harness_lab.targets import Target


@click.command("advise")
@click.option("--mode", default="contract", show_default=True, help="The mode to improve.")
@click.option(
    "--faults", metavar="LIST", help="Classes or operators; `all` overrides a bench's own list."
)
@click.option(
    "--proof-cases",
    type=click.IntRange(1),
    default=5,
    show_default=True,
    help="How many cases to hold back and prove the advice on.",
)
@click.option("-o", "--output", metavar="FILE", help="Write the advised checks as a checks file.")
@cost_options
@checks_option
@json_option
@learning_options
def command(target: "Target", output: str | None, json_file: str | None, **options: Any) -> None:
    """For each miss, find the smallest check that closes it, and prove it on other cases.

    Like a sweep, this really runs the harness's tools, with damaged arguments.
    """
    from harness_lab.advise.advice import rulebook_of
    from harness_lab.advise.advising import advise
    from harness_lab.bench_learning import DEFAULT_CASES
    from harness_lab.cli.muting import muted
    from harness_lab.engine.options import names_in
    from harness_lab.files.writing import write_json
    from harness_lab.report.advice_text import advice_report, code_of
    from harness_lab.report.terminal import show
    from harness_lab.rules.file import to_document
    from harness_lab.runtime.modes import mode_named
    from harness_lab.targets import load_bench, tally_of

    mode = mode_named(options["mode"])
    bench = load_bench(target, options["checks"])
    show_read(tally_of(bench))
    with muted() as terminal, capped(bench, terminal, options) as limited:
        advice = advise(
            limited,
            mode,
            seed=options["seed"],
            seeds=options["seeds"] or DEFAULT_CASES,
            proof_cases=options["proof_cases"],
            faults=names_in(options["faults"]),
            memorize=not options["no_memorize"],
            by_customer=not options["no_grouping"],
            group_by=options["group_by"],
            budget=options["false_alarms"],
            workers=options["workers"],
        )
    if json_file:
        code = "\n".join(code_of(advice))
        write_json(json_file, {**advice.to_document(), "code": code, **read_key(tally_of(bench))})
    show(advice_report(advice))
    if output and advice.taken:
        write_json(output, to_document(rulebook_of(advice.taken)))
    if output:
        show([f"Wrote {output}" if advice.taken else f"No advice, so {output} was not written."])
