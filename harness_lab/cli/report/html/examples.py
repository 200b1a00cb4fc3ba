"""Which trials a page shows. A sweep has too many, so one stands for those like it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import count
from operator import attrgetter

from harness_lab.analysis.advise.harm import Harms, severity
from harness_lab.cli.report.gaps import rankings
from harness_lab.sweep.engine.results import Results, Trial
from harness_lab.sweep.engine.score import SCORED

MOST_EXAMPLES = 4000
MOST_GAPS = 5

# Trials that differ only in where the fault went in: the case, the call or the part.
alike = attrgetter("section", "mode", "step", "operator", "mutant")
# A trial's place in the table of steps.
square_of = attrgetter("section", "mode", "step", "fault")


def examples_in(results: Results, first: Iterable[Trial] = ()) -> list[Trial]:
    """One for each outcome of each fault, in the order in which they deserve a trace.

    After `first` come the worst gaps. Then the steps take turns with their misses, so that each
    gets its share. Last are misses that another mode already shows, and what was localized.
    """
    ranked, harms = rankings(results), Harms(results)
    leading = {ranking.section: ranking.mode for ranking in ranked}
    examples: dict[object, Trial] = {}
    for trial in results.trials:
        if trial.outcome in SCORED:
            examples.setdefault((alike(trial), harms.outcome(trial)), trial)

    def is_aside(trial: Trial) -> bool:
        return trial.mode != leading[trial.section]

    order = sorted(examples.values(), key=lambda t: (is_aside(t), severity(harms.outcome(t))))
    repeats = _turns(order, lambda trial: trial._replace(mode=""))
    in_square = _turns(order, square_of)
    order.sort(key=lambda t: (t.outcome == "localized", repeats[t] > 0, is_aside(t), in_square[t]))
    in_step = _turns(order, attrgetter("section", "step"))
    order.sort(key=lambda t: (t.outcome == "localized", repeats[t] > 0, in_step[t]))
    worst = (gap.example for ranking in ranked for gap in ranking.worst(MOST_GAPS))
    return list(dict.fromkeys([*first, *worst, *order]))


def _turns(trials: list[Trial], key: Callable[[Trial], Hashable]) -> dict[Trial, int]:
    """For each trial, how many before it have the same key."""
    counters: dict[Hashable, Iterator[int]] = defaultdict(count)
    return {trial: next(counters[key(trial)]) for trial in trials}
