import click

from harness_lab.cli.learning import learning_options


@click.command("learn")
@click.option("-o", "--output", metavar="FILE", required=True, help="The checks file to write.")
@learning_options
def command(
    target: str,
    output: str,
    seeds: int | None,
    seed: int | None,
    no_memorize: bool,
    no_grouping: bool,
) -> None:
    """Mine contracts and relations from healthy runs, for --checks.

    TARGET may also be a file of stored traces. A bench's cases are really run.
    """
    from harness_lab.bench import clean_runs
    from harness_lab.bench_learning import DEFAULT_CASES, HealthyRunFilter, drop_unsound_canaries
    from harness_lab.cli.muting import muted
    from harness_lab.files.writing import write_json
    from harness_lab.learn.mining import learn_from
    from harness_lab.logs.traces import holds_traces, read_traces
    from harness_lab.report.learning_text import learning_report
    from harness_lab.report.terminal import show
    from harness_lab.runtime.modes import MODES
    from harness_lab.targets import is_log, load_bench

    bench = None if is_log(target) and holds_traces(target) else load_bench(target)
    count, run_filter = seeds or DEFAULT_CASES, HealthyRunFilter()
    with muted():
        if bench is None:
            runs = read_traces(target)
        else:
            runs = clean_runs(bench, MODES["contract"], seed=seed, seeds=count)
        corpus = run_filter.gather(runs, by_customer=not no_grouping)
        learned = learn_from(corpus, memorize=not no_memorize)
        if bench is not None:
            drop_unsound_canaries(bench, learned.rule_set, seed, count)
    write_json(output, learned.to_document())
    show(learning_report(learned, run_filter.faulty, target, output))
