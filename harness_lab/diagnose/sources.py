"""The evidence that a TARGET holds."""

import time
from collections.abc import Iterator

from harness_lab.bench import clean_runs
from harness_lab.diagnose.evidence import Evidence, Source
from harness_lab.diagnose.logged import logged_source
from harness_lab.diagnose.stored import stored_source
from harness_lab.logs.traces import holds_traces
from harness_lab.records.run import Run
from harness_lab.runtime.modes import Mode
from harness_lab.targets import is_log, load_bench

REPEATS = 3


def source_of(
    target: str,
    mode: Mode,
    checks: str | None = None,
    *,
    seed: int | None = None,
    seeds: int = 1,
    repeats: int = 1,
) -> Source:
    """`repeats` applies to a bench. A file says the same however often it is read."""
    if is_log(target):
        read = stored_source if holds_traces(target) else logged_source
        return read(target, mode, checks)
    bench = load_bench(target, checks)

    def runs() -> Iterator[Run]:
        first_round_ended = 0.0
        for repeat in range(repeats):
            if 0 < repeat == repeats - 1:
                # A timestamp in whole seconds must get the chance to show that it varies.
                time.sleep(max(0.0, first_round_ended + 1 - time.monotonic()))
            yield from clean_runs(bench, mode, seed=seed, seeds=seeds)
            first_round_ended = first_round_ended or time.monotonic()

    return Source((Evidence(run, has_content=bool(run.trace)) for run in runs()), bench.notes)
