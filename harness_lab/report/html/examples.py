"""Which trials a page shows. A sweep has too many, so one stands for those like it."""

from collections import defaultdict
from itertools import zip_longest
from typing import NamedTuple

from harness_lab.engine.results import Results, Trial
from harness_lab.report import tables

MOST_EXAMPLES = 4000
_MOST_GAPS = 5

# The worst first.
OUTCOME_WORDS = {
    "silent_wrong": "silently wrong",
    "misblamed": "misblamed",
    "hung": "hung",
    "unattributed": "unattributed",
    "unnoticed": "unnoticed",
    "localized": "localized",
}

Square = tuple[str, str, str, str]


class Example(NamedTuple):
    """`alike` counts the trials with its outcome, among those of its mode, step and operator."""

    trial: Trial
    alike: tables.Ratio


class Gap(NamedTuple):
    """A fault with the modes that miss it. `miss` is from the last of them."""

    miss: tables.Miss
    modes: list[str]


def square_of(trial: Trial) -> Square:
    """Its place in the heat maps."""
    return trial.section, trial.mode, trial.layer, trial.fault


def severity(trial: Trial) -> int:
    return list(OUTCOME_WORDS).index(trial.outcome)


def worst_gaps(by_mode: dict[str, list[Trial]]) -> list[Gap]:
    """Silently wrong answers first, then the faults that get past the most modes."""
    by_fault: dict[tuple[str, str], list[tables.Miss]] = defaultdict(list)
    for miss in (miss for trials in by_mode.values() for miss in tables.misses(trials)):
        by_fault[miss.example.step, miss.example.operator].append(miss)
    gaps = []
    for misses in by_fault.values():
        silent = [miss for miss in misses if miss.example.outcome == "silent_wrong"]
        gaps.append(Gap((silent or misses)[-1], [m.example.mode for m in silent or misses]))

    def rank(gap: Gap) -> tuple[bool, int, int, float]:
        trial = gap.miss.example
        is_silent = trial.outcome == "silent_wrong"
        return not is_silent, -len(gap.modes), severity(trial), -gap.miss.missed.share

    return sorted(gaps, key=rank)[:_MOST_GAPS]


def examples_in(results: Results) -> list[Example]:
    """One for each outcome of each cell, the most wanted first: the worst gaps, the worst of
    every square, the second worst of every square, and so on."""
    scored = (trial for trial in results.trials if trial.outcome in OUTCOME_WORDS)
    by_square = [
        sorted(_examples(trials), key=lambda example: severity(example.trial))
        for trials in tables.group(scored, square_of).values()
    ]
    ranked = [
        example
        for rank in zip_longest(*by_square)
        for example in sorted(filter(None, rank), key=lambda example: severity(example.trial))
    ]
    gaps = {
        gap.miss.example
        for section in results.sections
        for gap in worst_gaps(tables.scored_by_mode(results, section))
    }
    return sorted(ranked, key=lambda example: example.trial not in gaps)


def _examples(trials: list[Trial]) -> list[Example]:
    return [
        Example(alike[0], tables.Ratio(len(alike), len(cell)))
        for cell in tables.group(trials, lambda trial: (trial.step, trial.operator)).values()
        for alike in tables.group(cell, lambda trial: trial.outcome).values()
    ]
