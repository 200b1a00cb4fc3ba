"""Finds the runs of a TARGET, whatever its kind."""

import time
from collections.abc import Iterator

import psutil

from harness_lab.adapters.watching.runs import runs_of
from harness_lab.analysis.diagnose.case_runs import CaseRun, CaseRuns
from harness_lab.analysis.diagnose.logged import conversation_reader
from harness_lab.analysis.diagnose.stored import NO_REPLAY, trace_reader
from harness_lab.analysis.targets import AnyTarget, Target, is_log, load_bench
from harness_lab.chat.logs.conversations import Log
from harness_lab.chat.recording.events import Recording
from harness_lab.checks.checkset import CheckSet
from harness_lab.core.records.recorded import RunFacts
from harness_lab.core.records.run import Run
from harness_lab.runtime.modes import Mode
from harness_lab.sweep.bench import Bench, clean_runs, unguarded

REPEATS = 3


def runs_in(
    target: AnyTarget,
    mode: Mode,
    checks: str | None = None,
    *,
    seed: int | None = None,
    seeds: int = 1,
    repeats: int | None = None,
    with_programs: bool = False,
) -> CaseRuns:
    """`repeats` applies to a bench. A file says the same however often it is read.

    Without it each case runs once, as under `hl.run`, and its effects are not stopped.
    `with_programs` adds to a recording's runs one for what its program did outside them.
    """
    if is_log(target):
        return _runs_in_log(Target.of(target).log(), mode, checks, with_programs)
    bench = load_bench(target, checks)
    runs = bench_runs(bench if repeats else unguarded(bench), mode, seed, seeds, repeats or 1)
    return CaseRuns(map(CaseRun.of, runs), bench.notes)


def bench_runs(
    bench: Bench, mode: Mode, seed: int | None, seeds: int, repeats: int
) -> Iterator[Run]:
    """All the cases, and then all again."""
    first_round_ended, began = 0.0, psutil.Process().create_time()
    for repeat in range(repeats):
        if 0 < repeat == repeats - 1:
            # A timestamp in whole seconds must get the chance to show that it varies.
            time.sleep(max(0.0, first_round_ended + 1 - time.monotonic()))
        for run in clean_runs(bench, mode, seed=seed, seeds=seeds):
            run.facts = RunFacts.since(began)
            yield run
        first_round_ended = first_round_ended or time.monotonic()


def _runs_in_log(log: Log, mode: Mode, checks: str | None, with_programs: bool) -> CaseRuns:
    stored, logged = trace_reader(mode, checks), conversation_reader(mode, checks)

    def cases() -> Iterator[CaseRun]:
        for each in log.runs():
            if isinstance(each, Recording):
                for run in runs_of(each, CheckSet.of(checks) if mode.observes else None):
                    if not run.is_program or run.faults or with_programs:
                        yield CaseRun.of(run)
            else:
                yield stored(each) if isinstance(each, Run) else logged(each)

    notes = (NO_REPLAY,) if mode.replay != "never" and log.holds_traces() else ()
    return CaseRuns(cases(), notes, tally=log.tally)
