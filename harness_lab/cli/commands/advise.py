from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from harness_lab.cli.agent_names import agent_names
from harness_lab.cli.next_steps import a_sweep, again
from harness_lab.cli.options import checks_option, json_option, learning_options, verbose_option
from harness_lab.cli.reading import read_key, read_lines
from harness_lab.cli.spending import capped, cost_options

if TYPE_CHECKING:
    from harness_lab.analysis.targets import Target


@click.command("advise")
@click.option("--mode", default="contract", show_default=True, help="The mode to improve.")
@click.option("--layers", metavar="LIST", help="Break only these layers.")
@click.option(
    "--faults", metavar="LIST", help="Classes or operators; `all` overrides a bench's own list."
)
@click.option(
    "--proof-cases",
    type=click.IntRange(1),
    default=5,
    show_default=True,
    help="How many cases to hold back and try the advice on.",
)
@click.option("-o", "--output", metavar="FILE", help="Write the advised checks as a checks file.")
@click.option(
    "--audit",
    is_flag=True,
    help="Also find your checks that add nothing. This takes many more runs.",
)
@click.option(
    "--max-trials",
    type=click.IntRange(1),
    metavar="N",
    help="Work from a sample of about N trials.",
)
@cost_options
@checks_option
@json_option
@verbose_option
@learning_options
def command(
    target: "Target", output: str | None, json_file: str | None, verbose: bool, **options: Any
) -> None:
    """Find the smallest checks that close a sweep's misses.

    It takes the worst steps first, and gives a check only if it closed trials and passed the clean
    runs. -o writes them as a checks file, and --verbose prints them as code to paste.
    """
    from harness_lab.analysis.advise.advising import Request, advise
    from harness_lab.analysis.advise.candidates import rulebook_of
    from harness_lab.analysis.bench_learning import DEFAULT_CASES
    from harness_lab.analysis.targets import load_bench, tally_of
    from harness_lab.checks.rules.file import to_document
    from harness_lab.cli.report.advice_text import advice_parts, code_of
    from harness_lab.cli.report.screen import next_step, screen
    from harness_lab.cli.report.terminal import show
    from harness_lab.cli.terminal_use import muted
    from harness_lab.core.files.writing import write_json
    from harness_lab.runtime.modes import mode_named
    from harness_lab.sweep.engine.options import names_in

    if options["audit"] and (options["max_trials"] or options["layers"]):
        raise click.UsageError("--audit needs every trial; leave out --max-trials and --layers")
    mode = mode_named(options["mode"])
    budget_source = click.get_current_context().get_parameter_source("false_alarms")
    request = Request(
        mode=mode,
        seed=options["seed"],
        seeds=options["seeds"] or DEFAULT_CASES,
        proof_cases=options["proof_cases"],
        layers=names_in(options["layers"]),
        faults=names_in(options["faults"]),
        memorize=not options["no_memorize"],
        by_customer=not options["no_grouping"],
        group_by=options["group_by"],
        budget=None if budget_source is ParameterSource.DEFAULT else options["false_alarms"],
        workers=options["workers"],
        max_trials=options["max_trials"],
        audit=options["audit"],
        audit_if_free=verbose or bool(json_file),
    )
    bench = load_bench(target, options["checks"])
    with muted() as terminal, capped(bench, terminal, options) as limited:
        advice = advise(limited, request)
    if json_file:
        code = "\n".join(code_of(advice))
        write_json(json_file, {**advice.to_document(), "code": code, **read_key(tally_of(bench))})
    read = read_lines(tally_of(bench), omissions=False)
    parts = [*advice_parts(advice, read, agent_names(target), verbose)]
    if output and advice.taken:
        write_json(output, to_document(rulebook_of(advice.taken)))
        parts.append(f"Wrote {output}")
        if options["checks"]:
            parts += next_step(f"add its rules to those in {options['checks']}")
        else:
            parts += a_sweep("see what is still missed", target, output, "--modes", mode.name)
    elif output:
        parts.append(f"No advice, so {output} was not written.")
    elif advice.taken:
        parts += again("write these checks to a file (--verbose prints code)", "-o", "advice.json")
    show(screen(parts, verbose=verbose))
