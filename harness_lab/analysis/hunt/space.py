"""What a hunt may try, and what it did and found."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from hypothesis import strategies as st

from harness_lab.core.errors import UsageError
from harness_lab.core.records.trace import Trace
from harness_lab.core.values.describe import brief
from harness_lab.core.values.paths import format_path
from harness_lab.core.values.places import users_code
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.options import Coverage
from harness_lab.sweep.engine.plan import Fault, plan_case, wanted_faults
from harness_lab.sweep.engine.trial import TrialRun
from harness_lab.sweep.faults.damage import sites_of
from harness_lab.sweep.faults.injection import InjectionPoint
from harness_lab.sweep.faults.model import FAULT_CLASSES

_POSITIONS = 256
_SEEDS = 1000
# Hypothesis shrinks towards the first.
_MAGNITUDES = (0.1, -0.1, 0.01, -0.01, 0.5, -0.5, 1.0, -1.0, 1e-3, -1e-3, 1e-6, -1e-6, 9.0, -2.0)


def _seeds_of(bench: BenchDefinition) -> st.SearchStrategy[int]:
    return st.integers(0, _SEEDS - 1).map(lambda offset: bench.seed + offset)


class Case(NamedTuple):
    """`number` is the case's number in the bench, and None where a strategy made it up."""

    number: int | None
    value: Any


def cases_of(bench: BenchDefinition) -> st.SearchStrategy[Case]:
    """Listed cases shrink towards the shortest."""
    if bench.strategy is not None:
        return _strategy_of(bench).map(lambda value: Case(None, value))
    cases = bench.cases
    if callable(cases):
        numbers = _seeds_of(bench)
    else:
        numbers = st.sampled_from(sorted(range(len(cases)), key=lambda at: len(repr(cases[at]))))
    return numbers.map(lambda number: Case(number, bench.case(number)))


def _strategy_of(bench: BenchDefinition) -> st.SearchStrategy[Any]:
    strategy = bench.strategy
    if callable(strategy) and not isinstance(strategy, st.SearchStrategy):
        strategy = users_code(strategy, "the bench's strategy function failed")
    if not isinstance(strategy, st.SearchStrategy):
        raise UsageError(
            "strategy takes a Hypothesis strategy, or a function that returns one, "
            f"not {brief(strategy)}"
        )
    return strategy


class Aim(NamedTuple):
    """How to aim every fault of one case. `call` and `path` wrap round what each step offers."""

    call: int | None
    path: int | None
    magnitude: float | None
    seed: int

    def fault(self, point: InjectionPoint, trace: Trace) -> Fault:
        operator, calls = point.operator, trace.of_step(point.step)
        call = calls[(self.seed if self.call is None else self.call) % len(calls)]
        path = None
        if self.path is not None and call.succeeded and not operator.whole:
            sites = sites_of(operator, call.as_sent.output)
            path = format_path(sites[self.path % len(sites)][0]) if sites else None
        return Fault(
            point.step,
            operator.name,
            call=None if self.call is None else call.index,
            path=path,
            magnitude=self.magnitude if operator.has_magnitude else None,
        )


def aims_of(bench: BenchDefinition) -> st.SearchStrategy[Aim]:
    position = st.none() | st.integers(0, _POSITIONS - 1)
    magnitude = st.sampled_from((None, *_MAGNITUDES))
    return st.builds(Aim, position, position, magnitude, _seeds_of(bench))


def points_in(trace: Trace, coverage: Coverage) -> list[InjectionPoint]:
    """Each step with each operator that can act on it. Corrupt ones first: they escape most."""
    points = plan_case(trace, wanted_faults(None, coverage.faults), coverage, coverage.seed, 0)
    return sorted(points, key=lambda point: -FAULT_CLASSES.index(point.operator.fault))


_COUNTS = ("trials", "scored", "hung", "cases", "false_alarms", "noisy_cases", "unmeasurable_cases")


class Escape(NamedTuple):
    """`from_strategy` tells a case that was made up from one of the bench's own."""

    case: Any
    from_strategy: bool
    attempt: TrialRun
    answer: Any
    clean_answer: Any


@dataclass
class Hunt:
    """What a hunt did. `shrunk` is false where the budget or an unsteady harness cut that short."""

    coverage: Coverage
    budget: int
    trials: int = 0
    scored: int = 0
    hung: int = 0
    cases: int = 0
    false_alarms: int = 0
    first_alarm: str | None = None
    noisy_cases: int = 0
    unmeasurable_cases: int = 0
    escape: Escape | None = None
    found_at: int | None = None
    shrunk: bool = False
    steady: bool = True

    def add(self, other: "Hunt") -> None:
        """Takes over the counts of a hunt that found nothing."""
        for name in _COUNTS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.first_alarm = self.first_alarm or other.first_alarm
