"""`hl.Bench`: a harness, its cases, and the faults to try on it."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from harness_lab.checks.checkset import CheckSet
from harness_lab.engine.harness import Harness, as_fixture
from harness_lab.engine.location import Source, source_in_modules
from harness_lab.engine.options import Coverage, Execution, Names, modes_in, names_in
from harness_lab.engine.plan import Fault, as_fault
from harness_lab.engine.results import Results
from harness_lab.engine.trial import PreparedCase, TrialRun, prepare_case
from harness_lab.errors import UsageError, unknown_name
from harness_lab.files.writing import FilePath
from harness_lab.records.run import Run
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.modes import BARE, Mode, mode_named
from harness_lab.runtime.running import Entry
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
        self._origin: tuple[Source, Harness, object] | None = None

    @property
    def entry(self) -> Entry:
        return self._harness.entry

    def with_checks(self, checks: Any) -> "Bench":
        """The same bench with more checks."""
        bench = copy.copy(self)
        bench._harness = replace(self._harness, checks=CheckSet.of([self._harness.checks, checks]))
        if isinstance(checks, str | os.PathLike) and (source := source_of(self)) is not None:
            return found_at(bench, source._replace(checks=(*source.checks, os.fspath(checks))))
        return bench

    def with_cases(self, cases: Iterable[Any] | Callable[[int], Any]) -> "Bench":
        """The same bench with other cases."""
        bench = copy.copy(self)
        bench.cases = cases if callable(cases) else _listed_cases(cases)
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
        workers: int | None = None,
        timeout: float | None = None,
        scheduler: str | None = None,
        journal: FilePath | None = None,
        resume: bool = False,
        max_live_calls: int | None = None,
        dry_run: bool = False,
    ) -> Results:
        """Runs every case clean and then with each fault, in each mode, and scores the trials.

        workers, timeout, scheduler: run in this many processes, end a run after this many seconds,
            or use this Dask cluster. The bench must then have a name at the top level of a module.
        journal, resume: write each trial to this file as it ends; go on from what the file holds.
        max_live_calls: stop, with incomplete results, rather than call costly steps more often.
        dry_run: run each case once and no trial. The plan's size is in `extras["plan"]`.
        """
        from harness_lab.sweep.runner import Sweep

        coverage = coverage_of(self, seeds, seed, modes, layers, faults, persistence)
        how = Execution(workers, timeout, scheduler, journal, resume, max_live_calls, dry_run)
        return Sweep(self, coverage, how).run()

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
        from harness_lab.engine.single import run_single

        aim = Fault(step, fault, call=call, path=path, magnitude=magnitude)
        first = self.seed if seed is None else seed
        return run_single(
            self, aim, Coverage((mode_named(mode),), first, persistence=persistence), case
        )


def harness_of(bench: Bench) -> Harness:
    return bench._harness


def found_at(bench: Bench, source: Source) -> Bench:
    """The bench, knowing how another process can load it."""
    found = copy.copy(bench)
    found._origin = source, bench._harness, bench.cases
    return found


def source_of(bench: Bench) -> Source | None:
    if bench._origin is not None:
        source, harness, cases = bench._origin
        # A copy that was changed after loading is not what a worker would get.
        if harness is bench._harness and cases is bench.cases:
            return source
    return source_in_modules(bench)


def coverage_of(
    bench: Bench,
    seeds: int = 1,
    seed: int | None = None,
    modes: str | Iterable[str | Mode] | None = None,
    layers: Names = None,
    faults: Names = None,
    persistence: str = "persistent",
) -> Coverage:
    first = bench.seed if seed is None else seed
    return Coverage(modes_in(modes), first, seeds, names_in(layers), names_in(faults), persistence)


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
    called: set[str] = set()
    for run in _runs_of(bench, coverage, mode):
        called.update(call.step for call in run.trace)
        yield run
    bench._harness.checks.refuse_unmatched_files(called)


def _runs_of(bench: Bench, coverage: Coverage, mode: Mode) -> Iterator[Run]:
    for _, index in units_of(bench, coverage):
        yield bench._harness.run(Snapshot(case_of(bench, index)), mode)


def prepare(
    bench: Bench, faults: tuple[Fault, ...], coverage: Coverage, seed: int, index: int
) -> PreparedCase:
    return prepare_case(bench._harness, case_of(bench, index), faults, coverage, seed, index)


def unknown_in(
    bench: Bench, faults: Sequence[Fault], coverage: Coverage, layer_of: Mapping[str, str]
) -> UsageError | None:
    """A misspelt layer or step would otherwise drop its trials or checks without a word."""
    steps, layers = list(layer_of), list(layer_of.values())
    for what, names, known in (
        ("layer", coverage.layers, layers),
        ("step or layer", [f.step for f in faults if f.step is not None], layers + steps),
        ("step", bench._harness.checks.named_steps, steps),
    ):
        for name in names:
            if name not in known:
                return unknown_name(what, name, known)
    return None


def refuse_unknown_names(bench: Bench, faults: Sequence[Fault], coverage: Coverage) -> None:
    # Steps may be declared while the harness runs, so look there before giving up.
    runs = _runs_of(bench, coverage, BARE)
    while (error := unknown_in(bench, faults, coverage, declared_layers)) is not None:
        if next(runs, None) is None:
            raise error
    calls = (call for run in _runs_of(bench, coverage, BARE) for call in run.trace)
    bench._harness.checks.refuse_unmatched_files(call.step for call in calls)


def _listed_cases(cases: Iterable[Any]) -> list[Any]:
    if isinstance(cases, str | bytes | dict) or not isinstance(cases, Iterable):
        raise UsageError(f"cases takes a list, or a function from seed to case, not {brief(cases)}")
    listed = list(cases)
    if not listed:
        raise UsageError("a bench needs at least one case")
    return listed
