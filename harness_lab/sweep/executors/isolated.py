"""Starts worker processes, here or on a cluster."""

import os
from collections.abc import Iterable

from harness_lab.core.errors import UsageError
from harness_lab.core.files.modules import READERS_VARIABLE
from harness_lab.core.version import __version__
from harness_lab.recorder.secrets.redacting import PATTERNS_VARIABLE
from harness_lab.runtime.effects.guard import allowed_by_environment
from harness_lab.runtime.layer import declared_steps
from harness_lab.sweep.engine.cost import Allowance
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.options import Execution
from harness_lab.sweep.executors import pool, worker
from harness_lab.sweep.executors.pool import Backlog
from harness_lab.sweep.executors.protocol import WorkerSetup
from harness_lab.sweep.garbage import collecting_rarely
from harness_lab.sweep.job import Job, OnEvent, Task
from harness_lab.sweep.location import BenchLocation


@collecting_rarely()
def run_isolated(
    bench: BenchDefinition,
    setup: WorkerSetup,
    tasks: Iterable[Task],
    count: int,
    on_event: OnEvent,
    allowance: Allowance,
    execution: Execution,
) -> None:
    may_split = not (
        setup.job.survey or setup.job.cache or setup.job.is_capped
    ) and _cases_can_be_shared(bench)
    if execution.scheduler is not None:
        from harness_lab.sweep.executors import cluster

        backlog = Backlog(tasks, count, cluster.BATCH_SECONDS)
        cluster.run_on_cluster(execution.scheduler, setup, backlog, on_event, allowance, may_split)
        return
    if not hasattr(os, "fork"):
        raise UsageError("worker processes need Linux or macOS; on Windows, use WSL")
    backlog, size = Backlog(tasks, count, pool.BATCH_SECONDS), execution.workers or 1
    if may_split:
        backlog.share_out_the_last(size)
    pool.Pool(setup, size, backlog, on_event, allowance.permit).run()


def worker_setup(location: BenchLocation | None, job: Job, execution: Execution) -> WorkerSetup:
    """All that a worker must know before its first task."""
    if worker.in_worker:
        raise UsageError('workers import this file again; sweep under `if __name__ == "__main__":`')
    if location is None:
        raise UsageError(
            "workers import the bench again, so it must have a name at the top level of a module"
        )
    redaction = os.environ.get(PATTERNS_VARIABLE, "")
    return WorkerSetup(
        job,
        location,
        location.digest(),
        __version__,
        os.getcwd(),
        redaction,
        execution.timeout,
        allowed_by_environment(),
        os.environ.get(READERS_VARIABLE, ""),
    )


def _cases_can_be_shared(bench: BenchDefinition) -> bool:
    """Not where more clean runs cost money, or where a case may have a world of its own."""
    harness = bench.harness
    if bench.makes_costly_steps or harness.setup is not None or harness.teardown is not None:
        return False
    return not any(harness.checks.resolve(step).costly for step in list(declared_steps.values()))
