"""What a check at a single point of a harness would see."""

import copy

from harness_lab.runtime.modes import BARE, Mode
from harness_lab.runtime.recorder import steps_in
from harness_lab.sweep.bench import Bench, case_of, clean_runs
from harness_lab.sweep.engine.plan import Fault
from harness_lab.sweep.engine.results import Results


def sweep_observation_points(bench: Bench, *, seed: int | None = None, seeds: int = 1) -> Results:
    """One mode for each point.

    `boundary@X` is `bare` plus the exit checks of layer X. `anchor+replay@X` is `bare` plus a
    replay that runs only after a checker's no, where X names the layers that have checkers.
    """
    layers, checkers = _layers_of(bench, seed, seeds)
    modes = [Mode(f"boundary@{layer}", checked_layers=frozenset([layer])) for layer in layers]
    if checkers:
        modes.append(Mode(f"anchor+replay@{'+'.join(checkers)}", replay="after_verdict"))
    return bench.sweep(seed=seed, seeds=seeds, modes=modes)


def observation_points(results: Results) -> dict[str, dict[str, int]]:
    return {
        point: {"detected": counts["detected"], "localized": counts["localized"]}
        for point, counts in results.summary.items()
    }


def _layers_of(bench: Bench, seed: int | None, seeds: int) -> tuple[list[str], list[str]]:
    steps = [
        step
        for run in clean_runs(bench, BARE, seed=seed, seeds=seeds)
        for step in steps_in(run.trace).values()
    ]
    layers = dict.fromkeys(step.layer for step in steps)
    return list(layers), list(dict.fromkeys(s.layer for s in steps if s.rejects is not None))


def points_in_case(
    bench: Bench, case: int, faults: tuple[Fault, ...]
) -> tuple[dict[str, dict[str, int]], int]:
    """With the number of trials. On one case, since each point is a sweep of its own."""
    one = copy.copy(bench)
    one.cases = [case_of(bench, case)]
    one.faults = faults
    results = sweep_observation_points(one)
    return observation_points(results), max(row["scored"] for row in results.summary.values())
