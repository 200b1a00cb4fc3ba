"""Which trials a page shows. A sweep has too many, so one stands for those like it."""

from itertools import zip_longest
from typing import NamedTuple

from harness_lab.engine.results import Results, Trial
from harness_lab.report import tables
from harness_lab.report.gaps import OUTCOME_WORDS, rankings

MOST_EXAMPLES = 4000
MOST_GAPS = 5

Square = tuple[str, str, str, str]


class Example(NamedTuple):
    """`alike` counts the trials with its outcome, among those of its mode, step and operator."""

    trial: Trial
    alike: tables.Ratio


def square_of(trial: Trial) -> Square:
    """Its place in the heat maps."""
    return trial.section, trial.mode, trial.layer, trial.fault


def severity(trial: Trial) -> int:
    return list(OUTCOME_WORDS).index(trial.outcome)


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
    gaps = {gap.example for ranking in rankings(results) for gap in ranking.gaps[:MOST_GAPS]}
    return sorted(ranked, key=lambda example: example.trial not in gaps)


def _examples(trials: list[Trial]) -> list[Example]:
    return [
        Example(alike[0], tables.Ratio(len(alike), len(cell)))
        for cell in tables.group(trials, lambda trial: (trial.step, trial.operator)).values()
        for alike in tables.group(cell, lambda trial: trial.outcome).values()
    ]
