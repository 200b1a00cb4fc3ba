"""Draws at most so many trials of a plan, evenly over its cells and its cases."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any, NamedTuple

from harness_lab.core.values.describe import counted
from harness_lab.sweep.job import PlannedPoint, SeedAndCase


class Sample(NamedTuple):
    """The names of the points drawn in each case, and what the results say of the rest."""

    chosen: dict[SeedAndCase, frozenset[str]]
    left_out: dict[str, Any]

    @property
    def digest(self) -> str:
        """Equal for two sweeps that drew the same trials."""
        drawn = sorted((unit, sorted(names)) for unit, names in self.chosen.items())
        return hashlib.sha256(ascii(drawn).encode()).hexdigest()[:12]


def cases_to_plan(units: Iterable[SeedAndCase], points: int, seed: int) -> list[SeedAndCase]:
    """Planning a case takes a run, so no more are planned than could get a point."""
    every = list(units)
    return sorted(random.Random(seed).sample(every, min(points, len(every))))


def draw(
    plans: Mapping[SeedAndCase, list[PlannedPoint]], points: int, modes: int, cases: int, seed: int
) -> Sample:
    """The cells take turns, and each draws from the case that has had the fewest points.

    A point is tried in every mode, so that the modes' rates are of the same faults.
    """
    chance = random.Random(seed)
    waiting: dict[tuple[str, ...], list[tuple[SeedAndCase, str]]] = defaultdict(list)
    for unit in sorted(plans):
        for point in plans[unit]:
            waiting[point.cell].append((unit, point.name))
    cells = sorted(waiting)
    chance.shuffle(cells)
    for cell in cells:
        chance.shuffle(waiting[cell])
    planned = sum(map(len, waiting.values()))
    chosen: dict[SeedAndCase, set[str]] = defaultdict(set)
    load: Counter[SeedAndCase] = Counter()
    turns = (waiting[cell] for cell in cycle(cells) if waiting[cell])
    for _ in range(drawn := min(points, planned)):
        own = next(turns)
        unit, name = own.pop(min(range(len(own)), key=lambda at: load[own[at][0]]))
        chosen[unit].add(name)
        load[unit] += 1
    # A case with nothing planned keeps its clean runs, which may show a false alarm.
    kept = {
        unit: frozenset(chosen[unit]) for unit in sorted(plans) if load[unit] or not plans[unit]
    }
    left_out = {
        "trials": (planned - drawn) * modes,
        "cells": sorted(map(list, cells[drawn:])),
        "cases": cases - len(kept),
        "cases_not_planned": cases - len(plans),
    }
    return Sample(kept, left_out)


def note_on(left_out: Mapping[str, Any]) -> str:
    """What a report says of a sample."""
    at_least = "at least " if left_out["cases_not_planned"] else ""
    sentences = [f"This is a sample. It left out {at_least}{counted(left_out['trials'], 'trial')}."]
    if pairs := len(left_out["cells"]):
        sentences.append(f"It never tried {counted(pairs, 'pair')} of a step and an operator.")
    if cases := left_out["cases"]:
        sentences.append(f"It put no fault into {counted(cases, 'case')}.")
    return " ".join(sentences)
