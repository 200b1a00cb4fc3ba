from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.next_steps import a_sweep, offered
from harness_lab.cli.options import learning_options, verbose_option
from harness_lab.cli.reading import read_lines, source_of

if TYPE_CHECKING:
    from harness_lab.analysis.targets import Target
    from harness_lab.sweep.bench import Bench


@click.command("learn")
@click.option("-o", "--output", metavar="FILE", required=True, help="The checks file to write.")
@click.option("--update", is_flag=True, help="Add the runs to FILE, and keep its edits.")
@verbose_option
@learning_options
def command(target: "Target", output: str, update: bool, verbose: bool, **options: Any) -> None:
    """Learn checks from healthy runs, and write them to a file for --checks.

    TARGET may also be a file of stored traces.
    """
    from harness_lab.adapters.watching.runs import stored_runs
    from harness_lab.analysis.bench_learning import (
        DEFAULT_CASES,
        HealthyRunFilter,
        drop_unsound_canaries,
    )
    from harness_lab.analysis.learn.mining import FEWEST_TASKS, learn_from
    from harness_lab.analysis.learn.updating import updated
    from harness_lab.analysis.targets import is_log, load_bench, tally_of
    from harness_lab.checks.rules.file import FORMAT, from_document
    from harness_lab.checks.rules.rule_set import notations_of
    from harness_lab.cli.report.learning_text import learning_parts, update_parts
    from harness_lab.cli.report.screen import screen
    from harness_lab.cli.report.terminal import show
    from harness_lab.cli.terminal_use import muted
    from harness_lab.core.files.reading import read_versioned
    from harness_lab.core.files.writing import write_json
    from harness_lab.runtime.modes import MODES
    from harness_lab.sweep.bench import clean_runs

    existing = read_versioned(output, "checks", FORMAT) if update else None
    notations = notations_of(from_document(existing, output)) if existing else None
    log = target.log() if is_log(target) else None
    bench = None if log and log.holds_traces() else load_bench(target)
    seed, count, run_filter = options["seed"], options["seeds"] or DEFAULT_CASES, HealthyRunFilter()
    settings = {"memorize": not options["no_memorize"], "budget": options["false_alarms"]}
    with muted():
        if bench is not None:
            runs = clean_runs(bench, MODES["contract"], seed=seed, seeds=count)
        elif log is not None:
            runs = stored_runs(log)
        corpus = run_filter.gather(
            runs,
            1 if update else FEWEST_TASKS,
            group_by=options["group_by"],
            by_customer=not options["no_grouping"],
            notations=notations,
        )
        # Stored traces are counted as they are learned from.
        read = read_lines(tally_of(bench) if bench else log.tally if log else None)
        if existing:
            result = updated(existing, output, corpus, **settings)
            document = result.document
            parts = update_parts(result, run_filter, output, read)
        else:
            learned = learn_from(corpus, **settings)
            if bench is not None:
                drop_unsound_canaries(bench, learned.rule_set, seed, count)
            document = learned.to_document()
            parts = learning_parts(learned, run_filter, output, read)
    write_json(output, document)
    show(screen([*parts, *_trying(target, bench, output, seed, count)], verbose=verbose))


def _trying(
    target: "Target", bench: "Bench | None", checks: str, seed: int | None, learned_from: int
) -> list[str]:
    from harness_lab.cli.report.commands import command_on

    if bench is None:
        advice = "give --checks to watch or sweep, or apply them to new runs as here"
        return offered(advice, command_on(source_of(target, checks), "diagnose"), "diagnose")
    if callable(bench.cases):
        unseen = (bench.seed if seed is None else seed) + learned_from
        return a_sweep("see what they catch in a new case", target, checks, "--seed", unseen)
    return a_sweep("see what they catch in these cases; in new ones it may be less", target, checks)
