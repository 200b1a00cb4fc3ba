"""`hl.Bench`: a harness, its cases, and the faults to try on it."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from harness_lab.checks.checkset import CheckSet
from harness_lab.errors import UsageError, unknown_name
from harness_lab.records.run import Run
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.modes import BARE, Mode, mode_named
from harness_lab.runtime.running import Entry
from harness_lab.sweep.harness import Harness, as_fixture
from harness_lab.sweep.options import Coverage, Names, modes_in, names_in
from harness_lab.sweep.plan import Fault, as_fault, wanted_faults
from harness_lab.sweep.results import Results
from harness_lab.sweep.trial import PreparedCase, TrialRun, prepare_case
from harness_lab.values.describe import brief
from harness_lab.values.places import users_code
from harness_lab.values.snapshot import Snapshot


class Bench:
    """A harness with the cases to run it on.

    entry: `entry(case)` runs the harness, sync or async.
    cases: a list, or a function from seed to case.
    answer: `answer(output)` picks what must be right. Default: all of it.
    checks: a checks file, a mapping from step name to `hl.layer`'s keywords, a check on the whole
        run, or a list of these.
    faults: chosen injection points, in place of the default operators.
    setup, teardown: `f(case)` or `f()`, sync or async, called around every run, clean or not. The
        answer is read before the tear-down.
    max_steps: a run that calls steps more often is ended, and its trial is `hung`. Default: 10,000
        for a clean run; for a trial, 1,000 plus ten times the calls of its clean run.
    strategy: a Hypothesis strategy of cases, for `hunt` to search and shrink, or a function that
        returns one.
    seed: the first seed of a sweep.
    notes: sentences that every report of this bench carries.
    """

    def __init__(
        self,
        entry: Entry,
        *,
        cases: Iterable[Any] | Callable[[int], Any],
        answer: Callable[[Any], Any] | None = None,
        checks: Any = None,
        faults: Iterable[Any] | None = None,
        setup: Callable[..., Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        max_steps: int | None = None,
        strategy: Any = None,
        seed: int = 0,
        notes: Iterable[str] = (),
    ) -> None:
        if not callable(entry):
            raise UsageError(f"a bench's entry must be a function of one case, not {brief(entry)}")
        if max_steps is not None and (type(max_steps) is not int or max_steps < 1):
            raise UsageError(f"max_steps must be a whole number, 1 or more, not {max_steps!r}")
        fixtures = as_fixture("setup", setup), as_fixture("teardown", teardown)
        self._harness = Harness(entry, CheckSet.of(checks), answer, *fixtures, max_steps)
        self.cases = cases if callable(cases) else _listed_cases(cases)
        self.faults = None if faults is None else tuple(map(as_fault, faults))
        self.strategy = strategy
        self.seed = seed
        self.notes = tuple(notes)

    @property
    def entry(self) -> Entry:
        return self._harness.entry

    def with_checks(self, checks: Any) -> "Bench":
        """The same bench with more checks."""
        bench = copy.copy(self)
        bench._harness = replace(self._harness, checks=CheckSet.of([self._harness.checks, checks]))
        return bench

    def sweep(
        self,
        *,
        seeds: int = 1,
        seed: int | None = None,
        modes: str | Iterable[str | Mode] | None = None,
        layers: Names = None,
        faults: Names = None,
        persistence: str = "persistent",
    ) -> Results:
        """Runs every case clean and then with each fault, in each mode, and scores the trials."""
        coverage = Coverage(
            modes_in(modes),
            self.seed if seed is None else seed,
            seeds,
            names_in(layers),
            names_in(faults),
            persistence,
        )
        wanted = wanted_faults(self.faults, coverage.faults)
        refuse_unknown_names(self, wanted, coverage)
        results = Results(coverage.to_dict(), notes=list(self.notes))
        for each_seed, index in units_of(self, coverage):
            prepared = prepare(self, wanted, coverage, each_seed, index)
            results.cases.append(prepared.record())
            results.trials += [prepared.attempt(*planned).trial for planned in prepared.planned()]
        return results

    def inject(
        self,
        step: str,
        fault: str = "missing",
        *,
        mode: str | Mode = "contract",
        case: int | None = None,
        seed: int | None = None,
        call: int | None = None,
        path: str | None = None,
        magnitude: float | None = None,
        persistence: str = "persistent",
    ) -> TrialRun:
        """One trial. `step` may be a layer and `fault` a class; the first that applies is taken."""
        from harness_lab.sweep.single import run_single

        aim = Fault(step, fault, call=call, path=path, magnitude=magnitude)
        first = self.seed if seed is None else seed
        return run_single(
            self, aim, Coverage((mode_named(mode),), first, persistence=persistence), case
        )


def harness_of(bench: Bench) -> Harness:
    return bench._harness


def units_of(bench: Bench, coverage: Coverage) -> Iterator[tuple[int, int]]:
    """Each (seed, case) of a sweep. A generated case is numbered by its seed."""
    for seed in range(coverage.seed, coverage.seed + coverage.seeds):
        for index in [seed] if callable(bench.cases) else range(len(bench.cases)):
            yield seed, index


def case_of(bench: Bench, index: int) -> Any:
    if callable(bench.cases):
        failure = f"the bench's cases function failed for seed {index}"
        return users_code(partial(bench.cases, index), failure)
    if not 0 <= index < len(bench.cases):
        raise UsageError(f"no case {index}; the bench has cases 0 to {len(bench.cases) - 1}")
    return bench.cases[index]


def clean_runs(
    bench: Bench, mode: Mode, *, seed: int | None = None, seeds: int = 1
) -> Iterator[Run]:
    """Each case once, with no fault. More seeds add cases only where they are generated."""
    first = bench.seed if seed is None else seed
    coverage = Coverage((mode,), first, seeds if callable(bench.cases) else 1)
    for _, index in units_of(bench, coverage):
        yield bench._harness.run(Snapshot(case_of(bench, index)), mode)


def prepare(
    bench: Bench, faults: tuple[Fault, ...], coverage: Coverage, seed: int, index: int
) -> PreparedCase:
    return prepare_case(bench._harness, case_of(bench, index), faults, coverage, seed, index)


def refuse_unknown_names(bench: Bench, faults: Sequence[Fault], coverage: Coverage) -> None:
    """A misspelt layer or step would otherwise drop its trials or checks without a word."""

    def first_unknown() -> UsageError | None:
        steps, layers = list(declared_layers), list(declared_layers.values())
        for what, names, known in (
            ("layer", coverage.layers, layers),
            ("step or layer", [f.step for f in faults if f.step is not None], layers + steps),
            ("step", bench._harness.checks.named_steps, steps),
        ):
            for name in names:
                if name not in known:
                    return unknown_name(what, name, known)
        return None

    # Steps may be declared while the harness runs, so look there before giving up.
    units = units_of(bench, coverage)
    while (error := first_unknown()) is not None:
        unit = next(units, None)
        if unit is None:
            raise error
        bench._harness.run(Snapshot(case_of(bench, unit[1])), BARE)


def _listed_cases(cases: Iterable[Any]) -> list[Any]:
    if isinstance(cases, str | bytes | dict) or not isinstance(cases, Iterable):
        raise UsageError(f"cases takes a list, or a function from seed to case, not {brief(cases)}")
    listed = list(cases)
    if not listed:
        raise UsageError("a bench needs at least one case")
    return listed
