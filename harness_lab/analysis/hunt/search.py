"""Lets Hypothesis search for a trial that is silently wrong or misblamed, and shrink it."""

import itertools
import pickle
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import hypothesis
from hypothesis import configuration
from hypothesis import strategies as st
from hypothesis.errors import Flaky, HypothesisWarning

from harness_lab.analysis.hunt.space import Aim, Case, Escape, Hunt, aims_of, cases_of, points_in
from harness_lab.core.errors import NothingToScore
from harness_lab.core.values.compare import same
from harness_lab.core.values.describe import brief
from harness_lab.core.values.places import users_code
from harness_lab.runtime.deadline import Overdue
from harness_lab.sweep.bench import Bench, definition_of, workers_of
from harness_lab.sweep.engine.cost import CapReached
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.options import Coverage
from harness_lab.sweep.engine.plan import Fault, plan_case
from harness_lab.sweep.engine.score import SCORED
from harness_lab.sweep.engine.trial import PreparedCase, TrialRun, prepare_case
from harness_lab.sweep.faults.injection import InjectionPoint

ESCAPES = ("silent_wrong", "misblamed")

_EXAMPLES_A_ROUND = 100
_MOST_CACHED_CASES = 128


class _Escaped(Exception):
    pass


class _Stop(BaseException):
    """Not an `Exception`, which Hypothesis would take for a failing example."""


class _Lead(NamedTuple):
    """All that it takes to meet an escape again."""

    case: Case
    aim: Aim
    step: str
    operator: str


def hunt(
    bench: Bench, coverage: Coverage, budget: int, timeout: float, workers: int | None = None
) -> Hunt:
    """`coverage` has one mode, and the seed of the search. Shrinking spends the budget too.

    Each worker searches with a seed of its own and a share of the budget. The first seed that
    finds an escape gives the result, so that seed and share repeat it without workers.
    """
    definition = definition_of(bench)
    definition.refuse_unknown_names((), coverage)
    if workers is None:
        return _searched(definition, Hunt(coverage, budget), timeout).hunt
    shares = [
        Hunt(replace(coverage, seed=coverage.seed + at), len(range(at, budget, workers)))
        for at in range(min(workers, budget))
    ]
    total = Hunt(coverage, budget)
    search = partial(_search_in_worker, timeout)
    with workers_of(bench, workers) as processes:
        results = processes.map(search, shares)
        for share, lead in results:
            if share.found_at is not None:
                results.close()
                return _met_again(definition, share, lead, timeout)
            total.add(share)
    return total


def _searched(bench: BenchDefinition, hunt: Hunt, timeout: float) -> "_Hunter":
    with _leaving_no_files():
        hunter = _Hunter(bench, hunt, timeout)
        users_code(hunter.search, "cannot draw a case")
    if hunter.problem is not None:
        raise hunter.problem
    return hunter


def _search_in_worker(
    timeout: float, bench: BenchDefinition, share: Hunt
) -> tuple[Hunt, _Lead | None]:
    """An escape holds a whole run, which cannot leave the process. Nor can every case."""
    hunter = _searched(bench, share, timeout)
    try:
        lead = pickle.loads(pickle.dumps(hunter.lead))
    except Exception:
        lead = None
    return replace(hunter.hunt, escape=None), lead


def _met_again(bench: BenchDefinition, found: Hunt, lead: _Lead | None, timeout: float) -> Hunt:
    """A worker's escape, by its one trial, or else by the whole search."""
    if lead is not None:
        hunter = _Hunter(bench, Hunt(found.coverage, 1), timeout)
        if escape := hunter.follow(lead):
            return replace(found, escape=escape)
    again = _searched(bench, Hunt(found.coverage, found.budget), timeout).hunt
    if again.escape is None:
        raise NothingToScore(
            f"the worker with seed {found.coverage.seed} found an escape that did not come again; "
            "hunt without --workers to see such a one"
        )
    return again


@contextmanager
def _leaving_no_files() -> Iterator[None]:
    """Hypothesis keeps caches in the current folder even without a database."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", HypothesisWarning)
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(None)


class _Hunter:
    def __init__(self, bench: BenchDefinition, hunt: Hunt, timeout: float) -> None:
        self.hunt = hunt
        self.problem: Exception | None = None
        self.lead: _Lead | None = None
        self._harness, self._timeout = bench.harness.with_deadline(timeout), timeout
        self._examples = st.tuples(cases_of(bench), aims_of(bench))
        (self._mode,) = hunt.coverage.modes
        self._ready: dict[object, tuple[PreparedCase, list[InjectionPoint]]] = {}

    def search(self) -> None:
        """In rounds, because nobody knows in advance how many trials an example will take."""
        hunt = self.hunt
        try:
            for number in itertools.count():
                trials = hunt.trials
                self._round(f"{hunt.coverage.seed}/{number}")
                if hunt.trials == trials:
                    return
        except _Escaped:
            hunt.shrunk = True
        except Flaky:
            if hunt.escape is None:
                raise
            hunt.steady = False
        except CapReached:
            # An escape that is found but not shrunk is still worth having.
            if hunt.escape is None:
                raise
        except _Stop:
            pass

    def follow(self, lead: _Lead) -> Escape | None:
        self.lead = lead
        self._try(lead.case, lead.aim)
        return self.hunt.escape

    def _round(self, seed: str) -> None:
        @hypothesis.seed(seed)
        @hypothesis.settings(
            hypothesis.settings.get_profile("default"),
            max_examples=_EXAMPLES_A_ROUND,
            database=None,
            deadline=None,
            phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
        )
        @hypothesis.given(self._examples)
        def nothing_escapes(example: tuple[Case, Aim]) -> None:
            try:
                escaped = self._try(*example)
            except Exception as problem:
                self.problem = problem
                raise _Stop from None
            if escaped:
                raise _Escaped

        nothing_escapes()

    def _try(self, case: Case, aim: Aim) -> bool:
        """Every step and operator meets every example. Drawing them would leave some untried."""
        self._stop_at_budget()
        prepared, points = self._prepared(case)
        if lead := self.lead:
            points = [p for p in points if (p.step, p.operator.name) == (lead.step, lead.operator)]
        for point in points:
            attempt = self._attempt(prepared, aim.fault(point, prepared.calibration.trace), aim)
            if attempt and attempt.run and attempt.trial.outcome in ESCAPES:
                # While shrinking, Hypothesis tries only what is smaller than its best so far.
                self.hunt.escape = Escape(
                    prepared.case.restore(),
                    case.number is None,
                    attempt._replace(trial=attempt.trial._replace(seed=aim.seed)),
                    self._harness.answer_of(attempt.run),
                    prepared.calibration.clean[self._mode.name].answer,
                )
                self.lead = _Lead(case, aim, point.step, point.operator.name)
                self.hunt.found_at = self.hunt.found_at or self.hunt.trials
                # Confirm against new clean runs, in case an earlier trial left state behind.
                self._ready.clear()
                return True
        return False

    def _stop_at_budget(self) -> None:
        if self.hunt.trials >= self.hunt.budget:
            raise _Stop

    def _attempt(self, prepared: PreparedCase, fault: Fault, aim: Aim) -> TrialRun | None:
        self._stop_at_budget()
        hunt, trace = self.hunt, prepared.calibration.trace
        # Planned as `Bench.inject` plans it, so that the written case meets the same damage.
        (point,) = plan_case(trace, [fault], hunt.coverage, aim.seed, prepared.index)
        try:
            attempt = prepared.attempt(self._mode, point)
        except Overdue:
            attempt = None
        outcome = attempt.trial.outcome if attempt else "hung"
        hunt.trials += 1
        hunt.scored += outcome in SCORED
        hunt.hung += outcome == "hung"
        return attempt

    def _prepared(self, case: Case) -> tuple[PreparedCase, list[InjectionPoint]]:
        key = repr(case.value) if case.number is None else case.number
        known = self._ready.get(key)
        if known and (case.number is not None or same(known[0].case.restore(), case.value)):
            return known
        if len(self._ready) >= _MOST_CACHED_CASES:
            del self._ready[next(iter(self._ready))]
        self._ready[key] = self._prepare(case)
        return self._ready[key]

    def _prepare(self, case: Case) -> tuple[PreparedCase, list[InjectionPoint]]:
        """No points for a case whose clean run already raises an alarm."""
        hunt, coverage, index = self.hunt, self.hunt.coverage, case.number or 0
        try:
            prepared = prepare_case(self._harness, case.value, (), coverage, coverage.seed, index)
        except Overdue:
            raise NothingToScore(
                f"a clean run of {brief(case.value)} took over {self._timeout:g} s; "
                "if that is healthy, raise --timeout"
            ) from None
        hunt.cases += 1
        calibration = prepared.calibration
        hunt.noisy_cases += calibration.answer_varies
        hunt.unmeasurable_cases += not prepared.record().is_measurable
        alarm = prepared.calibration.clean[self._mode.name].false_alarm
        if alarm is None:
            return prepared, points_in(prepared.calibration.trace, coverage)
        hunt.false_alarms += 1
        hunt.first_alarm = hunt.first_alarm or f"on {brief(case.value)}: {alarm.message}"
        return prepared, []
