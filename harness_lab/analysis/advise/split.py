"""Shares out the healthy cases: some to learn from and choose on, others to try the advice on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from harness_lab.analysis.learn.mining import FEWEST_TASKS
from harness_lab.analysis.learn.samples import Corpus

_HELD_BACK_ONE_IN = 4


class Split(NamedTuple):
    """Runs go by their position. No run of a task that is `held_back` is in `known`."""

    known: Corpus
    held_back: list[int]
    steps_of: dict[int, frozenset[str]]
    learned_from: list[int]

    def covering(self, depth: int) -> dict[int, frozenset[str]]:
        """A few of the runs learned from, with the steps to break in each: each so many times."""
        waiting, broken = list(self.learned_from), Counter[str]()
        chosen: dict[int, frozenset[str]] = {}

        def wanted(run: int) -> frozenset[str]:
            return frozenset(step for step in self.steps_of[run] if broken[step] < depth)

        while waiting and wanted(best := max(waiting, key=lambda run: len(wanted(run)))):
            waiting.remove(best)
            chosen[best] = wanted(best)
            broken.update(chosen[best])
        return chosen

    def calling(self, runs: Iterable[int]) -> Counter[str]:
        """How many of these runs call each step."""
        return Counter(step for run in runs for step in self.steps_of[run])


def split(corpus: Corpus, positions: list[int], most_held_back: int, *, spread: bool) -> Split:
    """With `spread`, the tasks come from all over the list, and otherwise from its end."""
    task_of = dict(zip(positions, corpus.tasks, strict=True))
    steps_of: dict[int, set[str]] = {run: set() for run in positions}
    for step in corpus.steps:
        for sample in step.samples:
            steps_of[sample.run].add(step.name)
    last_run_of = {task: run for run, task in task_of.items()}
    tasks = list(last_run_of)[::-1]
    spare = min(most_held_back, len(tasks) - FEWEST_TASKS, max(1, len(tasks) // _HELD_BACK_ONE_IN))
    if spread and spare > 0:
        tasks = list(dict.fromkeys([*tasks[:: len(tasks) // spare], *tasks]))
    # A step that few tasks call needs them all for its rules.
    rarest = _tasks_behind_rarest_step(task_of, steps_of)
    tasks.sort(key=lambda task: -min(rarest[task], FEWEST_TASKS + 1))
    held_back = set(tasks[: max(0, spare)])
    return Split(
        corpus.without(held_back),
        sorted(last_run_of[task] for task in held_back),
        {run: frozenset(steps) for run, steps in steps_of.items()},
        [run for run, task in task_of.items() if task not in held_back],
    )


def _tasks_behind_rarest_step(
    task_of: Mapping[int, int], steps_of: Mapping[int, set[str]]
) -> dict[int, int]:
    callers: dict[str, set[int]] = defaultdict(set)
    for run, steps in steps_of.items():
        for step in steps:
            callers[step].add(task_of[run])
    return {
        task: min((len(tasks) for tasks in callers.values() if task in tasks), default=0)
        for task in set(task_of.values())
    }
