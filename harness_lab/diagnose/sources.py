"""Finds the runs of a TARGET, whatever its kind."""

import time
from collections.abc import Iterator
from itertools import chain, islice

from harness_lab.bench import Bench, clean_runs
from harness_lab.diagnose.case_runs import CaseRun, CaseRuns
from harness_lab.diagnose.logged import logged_runs
from harness_lab.diagnose.stored import stored_runs
from harness_lab.files.reading import read_json_values
from harness_lab.logs.conversations import log_in
from harness_lab.logs.traces import opens_traces, traces_in
from harness_lab.records.run import Run
from harness_lab.runtime.modes import Mode
from harness_lab.targets import is_log, load_bench

REPEATS = 3


def runs_in(
    target: str,
    mode: Mode,
    checks: str | None = None,
    *,
    seed: int | None = None,
    seeds: int = 1,
    repeats: int = 1,
) -> CaseRuns:
    """`repeats` applies to a bench. A file says the same however often it is read."""
    if is_log(target):
        return _runs_in_file(target, mode, checks)
    bench = load_bench(target, checks)
    return CaseRuns(map(CaseRun.of, bench_runs(bench, mode, seed, seeds, repeats)), bench.notes)


def bench_runs(
    bench: Bench, mode: Mode, seed: int | None, seeds: int, repeats: int
) -> Iterator[Run]:
    """All the cases, and then all again."""
    first_round_ended = 0.0
    for repeat in range(repeats):
        if 0 < repeat == repeats - 1:
            # A timestamp in whole seconds must get the chance to show that it varies.
            time.sleep(max(0.0, first_round_ended + 1 - time.monotonic()))
        yield from clean_runs(bench, mode, seed=seed, seeds=seeds)
        first_round_ended = first_round_ended or time.monotonic()


def _runs_in_file(path: str, mode: Mode, checks: str | None) -> CaseRuns:
    rest = read_json_values(path)
    first = list(islice(rest, 1))
    values = chain(first, rest)
    if first and opens_traces(first[0][1]):
        return stored_runs(traces_in(values, path), mode, checks)
    entries = log_in(values, path)
    return CaseRuns(logged_runs(entries, mode, checks), expected=len(entries))
