"""What `sweep` and `check` share: their options, and running the sweep."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from harness_lab.cli.agent_names import agent_names
from harness_lab.cli.exits import Exit, stop
from harness_lab.cli.options import (
    checks_option,
    redact_option,
    seed_option,
    stacked,
    target_argument,
    verbose_option,
)
from harness_lab.cli.outputs import output_options
from harness_lab.cli.paths import journal_beside
from harness_lab.cli.reading import read_key, read_lines, show_read, source_of
from harness_lab.cli.spending import cost_options
from harness_lab.core.values.describe import shorten

if TYPE_CHECKING:
    from harness_lab.sweep.engine.results import Results
    from harness_lab.sweep.runner import Sweep

COVERAGE_OPTIONS = ("modes", "seeds", "seed", "layers", "faults", "persistence", "changed")
_SECONDS_WORTH_SAYING = 10
_LIMITS = ("max_trials", "max_trial_calls")
_EXECUTION_OPTIONS = (
    "workers",
    "timeout",
    "scheduler",
    "resume",
    "max_live_calls",
    "dry_run",
    "cache",
)

sweep_options = stacked(
    target_argument,
    click.option(
        "--modes",
        metavar="LIST",
        help="Of bare,contract,full,hardened. Default: all, or the first two for a recording.",
    ),
    click.option("--seeds", type=click.IntRange(1), help="How many seeds to run. Default: 1."),
    seed_option,
    click.option("--layers", metavar="LIST", help="Break only these layers."),
    click.option(
        "--faults",
        metavar="LIST",
        help="Classes, operators or `code`; `all` overrides a bench's list.",
    ),
    click.option(
        "--changed", metavar="REF", help="Keep code faults to lines that differ from REF."
    ),
    click.option(
        "--persistence",
        metavar="persistent|transient|both",
        help="Hit every call, or one. Default: persistent.",
    ),
    checks_option,
    click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        metavar="S",
        help="Run in a worker process, and count a trial as hung after S seconds.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    click.option("--resume", is_flag=True, help="Go on from the journal beside the --json file."),
    cost_options,
    click.option(
        "--max-trials",
        type=click.IntRange(1),
        metavar="N",
        help="Run a sample of N trials, spread evenly over cells and cases.",
    ),
    click.option("--dry-run", is_flag=True, help="Run each case once, and print the plan's size."),
    output_options,
    verbose_option,
    redact_option,
)


def run_sweep(options: dict[str, Any]) -> "Results":
    """Only complete results come back. A dry run, or a sweep that was stopped, exits here."""
    from harness_lab.analysis.targets import load_bench, tally_of
    from harness_lab.cli.terminal_use import muted, progress_bar
    from harness_lab.sweep.bench import definition_of, sweep_of
    from harness_lab.sweep.engine.options import Execution

    journal = _journal_for(options)
    execution = Execution(journal=journal, **{name: options[name] for name in _EXECUTION_OPTIONS})
    given = {
        name: options[name] for name in (*COVERAGE_OPTIONS, *_LIMITS) if options[name] is not None
    }
    interrupted, start = False, time.monotonic()
    is_second_sweep = "live_calls_left" in options
    with forecasting() as forecast, muted() as terminal, progress_bar(terminal) as progress:
        bench = load_bench(options["target"], options["checks"])
        sweep = sweep_of(bench, definition_of(bench).coverage(**given), execution)
        try:
            sweep.run(progress, forecast)
        except KeyboardInterrupt:
            interrupted = True
    results, options["seconds"] = sweep.results, time.monotonic() - start
    results.source = source_of(options["target"], options["checks"])
    if options["timeout"] and any(trial.outcome == "hung" for trial in results.trials):
        results.source["timeout"] = options["timeout"]
    results.extras |= read_key(tally_of(bench))
    if agents := agent_names(options["target"]):
        results.extras["agents"] = agents
    # What was left unread is among the bench's notes.
    options["read"] = read_lines(tally_of(bench), omissions=False)
    if not results.complete:
        show_read(tally_of(bench))
    options["live_calls_left"] = sweep.allowance.left
    if is_second_sweep and sweep.allowance.spent:
        _remark(f"a second sweep, to rule out chance, made {sweep.allowance.spent} live calls")
    elif sweep.allowance.spent != results.live_calls["made"]:
        _remark(f"this run of the command made {sweep.allowance.spent} live calls")
    if "plan" in results.extras:
        _show_plan(results.extras["plan"], results.extras.get("left_out"))
    if not results.complete:
        _stop_early(sweep, options, journal, interrupted)
    if journal is not None:
        _remove_once_saved(journal, Path(options["json_file"]))
    return results


@contextmanager
def forecasting() -> Iterator[Callable[[int, float], None]]:
    """Gives what says how long a sweep will take. It is heard while the harness is muted."""
    stream = sys.stderr
    with ExitStack() as stack:
        with suppress(OSError):
            stream = stack.enter_context(os.fdopen(os.dup(stream.fileno()), "w"))

        def forecast(trials: int, seconds: float) -> None:
            if seconds < _SECONDS_WORTH_SAYING:
                return
            wait = f"{round(seconds, -1):.0f} s" if seconds < 90 else f"{seconds / 60:.0f} minutes"
            advice = "; --max-trials N takes a sample, and --workers N more cores" * (seconds >= 90)
            click.echo(f"harness-lab: {trials} trials will take about {wait}{advice}", file=stream)

        yield forecast


def _journal_for(options: dict[str, Any]) -> Path | None:
    from harness_lab.core.files.journal import owned

    journal = journal_beside(options["json_file"])
    if journal is None:
        if options["resume"]:
            stop(Exit.BAD_INPUT, "--resume needs the --json file of the sweep that it is to finish")
        return None
    if options["dry_run"]:
        return journal
    if journal.exists():
        # A second sweep is refused here, before it loads the harness.
        owned(journal).close()
    if options["resume"] and not journal.exists():
        _remark(f"no journal at {journal}; starting from the first trial")
    elif journal.exists() and not options["resume"]:
        _remark(f"starting anew, without --resume; the last journal becomes {journal}.old")
    return journal


def _remove_once_saved(journal: Path, results_file: Path) -> None:
    """The journal stays if the command ends before it has replaced the results file."""
    from harness_lab.core.files.journal import JournalInUse, owned

    def identity(file: Path) -> tuple[int, int] | None:
        return (file.stat().st_ino, file.stat().st_mtime_ns) if file.exists() else None

    results_before, ours = identity(results_file), identity(journal)

    @click.get_current_context().call_on_close
    def remove() -> None:
        if identity(results_file) != results_before and journal.exists():
            # Another sweep may have taken the journal over since this one ended.
            with suppress(JournalInUse), owned(journal):
                if identity(journal) == ours:
                    journal.unlink()


def _show_plan(plan: dict[str, int], left_out: dict[str, Any] | None) -> NoReturn:
    from harness_lab.sweep.sampling import note_on

    click.echo("Plan: {trials} trials and {clean_runs} clean runs; cases: {cases}".format(**plan))
    if plan["live_calls_without_reuse"]:
        text = "Models: about {live_calls} live calls, and at most {live_calls_at_most}."
        click.echo(text.format(**plan))
    if left_out:
        click.echo(note_on(left_out))
    sys.exit(Exit.FINE)


def _stop_early(
    sweep: "Sweep", options: dict[str, Any], journal: Path | None, interrupted: bool
) -> NoReturn:
    message = "interrupted" if interrupted else f"stopped: {sweep.stopped_because}"
    if options["json_file"] and not options["dry_run"]:
        sweep.results.save(options["json_file"])
        count = len(sweep.results.trials)
        message += f"; {options['json_file']} holds {count} trials and is marked incomplete"
        message += "; go on with --resume" if journal is not None else ""
    stop(Exit.INTERRUPTED if interrupted else Exit.INCONCLUSIVE, message)


def _remark(message: str) -> None:
    click.echo(f"harness-lab: {shorten(message, 1000)}", err=True)


def stop_unless_scored(results: "Results") -> None:
    if modes := results.unscored_modes:
        counts = results.summary[modes[0]]
        if any(case.leak for case in results.cases):
            reason = "state leaks between trials"
        elif counts["false_alarms"] == counts["clean_runs"]:
            reason = "the harness fails its clean runs"
        elif any(trial.outcome == "error" for trial in results.trials):
            reason = "trials ended in error"
        else:
            reason = "no fault fired"
        stop(Exit.INCONCLUSIVE, f"no score for {', '.join(modes)}: {reason}")
