from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.learning import learning_options
from harness_lab.cli.reading import show_read

if TYPE_CHECKING:
    from harness_lab.targets import Target


@click.command("learn")
@click.option("-o", "--output", metavar="FILE", required=True, help="The checks file to write.")
@click.option("--update", is_flag=True, help="Add the runs to FILE, and keep its edits.")
@click.option("-v", "--verbose", is_flag=True, help="List every step and every odd run.")
@learning_options
def command(target: "Target", output: str, update: bool, verbose: bool, **options: Any) -> None:
    """Mine contracts and relations from healthy runs, for --checks.

    TARGET may also be a file of stored traces. A bench's cases are really run.
    """
    from harness_lab.bench import clean_runs
    from harness_lab.bench_learning import DEFAULT_CASES, HealthyRunFilter, drop_unsound_canaries
    from harness_lab.cli.muting import muted
    from harness_lab.files.reading import read_versioned
    from harness_lab.files.writing import write_json
    from harness_lab.learn.mining import FEWEST_TASKS, learn_from
    from harness_lab.learn.updating import updated
    from harness_lab.report.learning_text import learning_report, update_report
    from harness_lab.report.terminal import show
    from harness_lab.rules.file import FORMAT, from_document
    from harness_lab.rules.rule_set import notations_of
    from harness_lab.runtime.modes import MODES
    from harness_lab.targets import is_log, load_bench, tally_of

    existing = read_versioned(output, "checks", FORMAT) if update else None
    notations = notations_of(from_document(existing, output)) if existing else None
    log = target.log() if is_log(target) else None
    bench = None if log and log.holds_traces() else load_bench(target)
    seed, count, run_filter = options["seed"], options["seeds"] or DEFAULT_CASES, HealthyRunFilter()
    settings = {"memorize": not options["no_memorize"], "budget": options["false_alarms"]}
    show_read(tally_of(bench) if bench else None)
    with muted():
        if bench is not None:
            runs = clean_runs(bench, MODES["contract"], seed=seed, seeds=count)
        elif log is not None:
            runs = log.traces()
        corpus = run_filter.gather(
            runs,
            1 if update else FEWEST_TASKS,
            group_by=options["group_by"],
            by_customer=not options["no_grouping"],
            notations=notations,
        )
        if existing:
            result = updated(existing, output, corpus, **settings)
            document = result.document
            report = update_report(result, run_filter, output, verbose)
        else:
            learned = learn_from(corpus, **settings)
            if bench is not None:
                drop_unsound_canaries(bench, learned.rule_set, seed, count)
            document = learned.to_document()
            to_sweep = None if bench is None else target
            report = learning_report(learned, run_filter, to_sweep, output, verbose)
    write_json(output, document)
    # Stored traces are counted as they are learned from.
    show_read(log.tally if log and bench is None else None)
    show(report)
