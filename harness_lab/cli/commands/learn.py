from pathlib import Path

import click

from harness_lab.cli.options import redact_option, seed_option, target_argument


@click.command("learn")
@target_argument
@click.option("-o", "--output", metavar="FILE", required=True, help="The checks file to write.")
@click.option("--seeds", type=click.IntRange(1), help="How many cases to generate. Default: 40.")
@seed_option
@click.option("--no-memorize", is_flag=True, help="Store no values by id, and no vocabulary.")
@click.option("--no-grouping", is_flag=True, help="Count runs of one customer as independent.")
@redact_option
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
    from harness_lab.benches.targets import is_log, load_bench
    from harness_lab.cli.muting import muted
    from harness_lab.files.writing import write_json
    from harness_lab.learn.mining import learn_from
    from harness_lab.logs.traces import holds_traces, read_traces
    from harness_lab.report.learning_text import learning_report
    from harness_lab.report.terminal import show
    from harness_lab.runtime.modes import MODES
    from harness_lab.sweep.bench import clean_runs
    from harness_lab.sweep.learning import DEFAULT_CASES, Intake, drop_unsound_canaries

    if Path(output).resolve() == Path(target).resolve():
        raise click.UsageError(f"-o would overwrite {target}, which is what it learns from")
    bench = None if is_log(target) and holds_traces(target) else load_bench(target)
    count, intake = seeds or DEFAULT_CASES, Intake()
    with muted():
        if bench is None:
            runs = read_traces(target)
        else:
            runs = clean_runs(bench, MODES["contract"], seed=seed, seeds=count)
        corpus = intake.gather(runs, by_customer=not no_grouping)
        learned = learn_from(corpus, memorize=not no_memorize)
        if bench is not None:
            drop_unsound_canaries(bench, learned.book, seed, count)
    write_json(output, learned.to_document())
    show(learning_report(learned, intake.faulty, target, output))
