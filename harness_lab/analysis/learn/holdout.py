"""Keeps a fitted rule only if it holds on cases that it was not fitted to."""

from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

V = TypeVar("V")
R = TypeVar("R")

FOLDS = 8


def fit_with_holdout(
    by_task: Mapping[int, Collection[V]],
    fit: Callable[[list[V]], R | None],
    holds: Callable[[R, V], object],
) -> R | None:
    """Holds back each share of the tasks in turn. If every fit holds there, fits to them all."""
    tasks = list(by_task.values())
    count = min(FOLDS, len(tasks))
    if count < 2:
        return None
    folds = [[value for task in tasks[start::count] for value in task] for start in range(count)]
    for held_back in folds:
        fitted = fit([value for fold in folds if fold is not held_back for value in fold])
        if fitted is None or not all(holds(fitted, value) for value in held_back):
            return None
    return fit([value for fold in folds for value in fold])
