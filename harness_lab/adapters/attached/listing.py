"""What `harness-lab steps` lists, for any bench."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from harness_lab.adapters.attached.bench import AttachedBench
from harness_lab.adapters.attached.steps import GAPS_HEADING
from harness_lab.core.records.run import Run
from harness_lab.core.records.step import Step
from harness_lab.core.values.describe import describe_error
from harness_lab.runtime.modes import BARE
from harness_lab.runtime.recorder import steps_in
from harness_lab.sweep.bench import Bench, clean_runs, harness_of

_CASES_WITH_NOTHING_NEW = 20
_MOST_GENERATED_CASES = 200
_NO_MODEL = (
    "No model call was seen. One made with a client other than httpx or requests is not broken, "
    "reused or counted by --max-live-calls. Send it through hl.model_proxy."
)


def runs_that_reach_the_steps(bench: Bench, seed: int | None, most: int | None) -> Iterator[Run]:
    """The first `most` cases, or else every listed one, or generated ones while they add steps."""
    runs = clean_runs(bench, BARE, seed=seed, seeds=most or _MOST_GENERATED_CASES)
    if most is not None or not callable(bench.cases):
        yield from islice(runs, most)
        return
    reached: set[str] = set()
    last_new = 0
    for number, run in enumerate(runs):
        yield run
        if new := {call.step for call in run.trace} - reached:
            reached, last_new = reached | new, number
        if number - last_new == _CASES_WITH_NOTHING_NEW:
            return


def list_steps(bench: Bench, runs: Iterable[Run]) -> dict[str, Any]:
    """The steps that the runs called, then those that were found in an agent and never called."""
    steps: dict[str, Step] = {}
    calls: Counter[str] = Counter()
    errors: list[str | None] = []
    for run in runs:
        steps |= steps_in(run.trace)
        calls.update(call.step for call in run.trace)
        errors.append(None if run.error is None else describe_error(run.error))
    checks = harness_of(bench).checks
    found = bench.steps if isinstance(bench, AttachedBench) else None
    for name, step in found.found.items() if found else ():
        steps.setdefault(name, checks.resolve(step))
    notes = [note for note in bench.notes if not note.startswith(GAPS_HEADING)]
    if found and None in errors and not any(steps[name].layer == "model" for name in calls):
        notes.append(_NO_MODEL)
    return {
        "format": 1,
        "cases": len(errors),
        "failed_cases": [{"case": at, "error": error} for at, error in enumerate(errors) if error],
        "steps": [_described(step, calls[name]) for name, step in steps.items()],
        "run_checks": [{"rule": check.rule, "layer": check.layer} for check in checks.run_checks],
        "not_instrumented": [gap._asdict() for gap in found.gaps] if found else [],
        "notes": notes,
    }


def _described(step: Step, calls: int) -> dict[str, Any]:
    return {
        "step": step.name,
        "layer": step.layer,
        "calls": calls,
        "checks": [{"channel": check.channel, "rule": check.rule} for check in step.checks],
        "reference": step.reference is not None,
        "pure": step.pure,
        "checker": step.rejects is not None,
        "canaries": len(step.canaries),
        "costly": step.costly,
        "timeout": step.timeout,
    }
