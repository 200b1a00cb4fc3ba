"""`hl.Bench`: a harness, its cases, and the faults to try on it."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from harness_lab.checks.checkset import CheckSet, warn_of_uncalled
from harness_lab.core.errors import UsageError, unknown_name
from harness_lab.core.files.modules import import_users_module, top_level_name
from harness_lab.core.files.writing import FilePath
from harness_lab.core.records.run import AnsweredRun, Run
from harness_lab.core.values.describe import brief
from harness_lab.core.values.places import users_code
from harness_lab.runtime.modes import Mode, mode_named
from harness_lab.runtime.running import Entry, with_own_checks
from harness_lab.sweep.engine.cost import Allowance, Meter
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.harness import Harness, RunListener, as_fixture
from harness_lab.sweep.engine.options import Coverage, Execution, Names
from harness_lab.sweep.engine.plan import Fault, as_fault
from harness_lab.sweep.engine.results import Results
from harness_lab.sweep.engine.single import run_single
from harness_lab.sweep.engine.trial import TrialRun
from harness_lab.sweep.location import BenchLocation
from harness_lab.sweep.runner import Sweep

if TYPE_CHECKING:
    from harness_lab.sweep.workers import Workers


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
        for a clean run, and ten more for each message of a log; for a trial, 1,000 plus ten times
        the calls of its clean run.
    strategy: a Hypothesis strategy of cases, for `hunt` to search and shrink, or a function that
        returns one.
    seed: the first seed of a sweep.
    notes: sentences that every report of this bench carries.
    allow_effects: the tools are safe to call many times, with damaged arguments. Without it, a run
        is stopped at its first effect on a file, a database, a connection or a process.
    """

    _makes_costly_steps = False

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
        allow_effects: bool = False,
    ) -> None:
        if not callable(entry):
            raise UsageError(f"a bench's entry must be a function of one case, not {brief(entry)}")
        if max_steps is not None and (type(max_steps) is not int or max_steps < 1):
            raise UsageError(f"max_steps must be a whole number, 1 or more, not {max_steps!r}")
        fixtures = as_fixture("setup", setup), as_fixture("teardown", teardown)
        self._harness = Harness(
            entry,
            CheckSet.of(checks),
            answer,
            *fixtures,
            max_steps,
            allows_effects=allow_effects is True,
        )
        self.cases = cases if callable(cases) else _listed_cases(cases)
        self.faults = None if faults is None else tuple(map(as_fault, faults))
        self.strategy = strategy
        self.seed = seed
        self.notes = tuple(notes)
        self._origin: tuple[BenchLocation, Harness, object] | None = None

    @property
    def entry(self) -> Entry:
        """The function that runs the harness on one case. `hl.run` applies the bench's checks."""
        return with_own_checks(self._harness.entry, self._harness.checks)

    def with_checks(self, checks: Any) -> "Bench":
        """The same bench with more checks."""
        bench = copy.copy(self)
        bench._harness = replace(self._harness, checks=CheckSet.of([self._harness.checks, checks]))
        if isinstance(checks, str | os.PathLike) and (at := _location_of(self)) is not None:
            return _located(bench, at._replace(checks=(*at.checks, os.fspath(checks))))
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
        changed: str | None = None,
        max_trials: int | None = None,
        max_trial_calls: int | None = None,
        cache: FilePath | None = None,
    ) -> Results:
        """Runs every case clean and then with each fault, in each mode, and scores the trials.

        workers, timeout, scheduler: run in this many processes, end a run after this many seconds,
            or use this Dask cluster. The bench must then have a name at the top level of a module.
        journal, resume: write each trial to this file as it ends; go on from what the file holds.
        max_live_calls: stop, with incomplete results, rather than call a model or a costly step
            more often.
        max_trial_calls: a trial that needs more live calls is `hung`. Default: four times the
            calls of its clean run, plus four.
        max_trials: run a sample of this many, spread evenly over cells and cases.
        cache: a folder that keeps the replies of costly steps for later sweeps.
        dry_run: run each case once and no trial. The plan's size is in `extras["plan"]`.
        changed: with `faults="code"`, mutate only the lines that differ from this git revision.
        """
        coverage = definition_of(self).coverage(
            seeds,
            seed,
            modes,
            layers,
            faults,
            persistence,
            changed,
            max_trials=max_trials,
            max_trial_calls=max_trial_calls,
        )
        how = Execution(
            workers, timeout, scheduler, journal, resume, max_live_calls, dry_run, cache
        )
        return sweep_of(self, coverage, how).run()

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
        mutant: str | None = None,
    ) -> TrialRun:
        """One trial. `step` may be a layer and `fault` a class; the first that applies is taken."""
        aim = Fault(step, fault, call=call, path=path, magnitude=magnitude, mutant=mutant)
        first = self.seed if seed is None else seed
        coverage = Coverage((mode_named(mode),), first, persistence=persistence)
        return run_single(definition_of(self), aim, coverage, case)


# From a target to its bench, and the file or files that hold it.
Finder = Callable[[str], tuple[Bench, str | tuple[str, ...] | None]]


def definition_of(bench: Bench) -> BenchDefinition:
    """What the bench is made of at this moment."""
    return BenchDefinition(
        bench._harness,
        bench.cases,
        bench.faults,
        bench.seed,
        bench.notes,
        bench.strategy,
        bench._makes_costly_steps,
    )


def bench_around(harness: Harness, cases: Iterable[Any], notes: Iterable[str]) -> Bench:
    """For a harness of another kind than a function."""
    bench = Bench(harness.entry, cases=cases, notes=notes)
    bench._harness = harness
    return bench


def harness_of(bench: Bench) -> Harness:
    return bench._harness


def metered(bench: Bench, meter: Meter, allowance: Allowance, on_run: Callable[[], None]) -> Bench:
    """The same bench, with one allowance for all its runs and sweeps."""
    location, bench = _location_of(bench), copy.copy(bench)
    bench._harness = replace(bench._harness, meter=meter, allowance=allowance, on_run=on_run)
    return bench if location is None else _located(bench, location)


def unguarded(bench: Bench) -> Bench:
    """The same bench, for a user who asks to have each case run once, as it is."""
    bench = copy.copy(bench)
    bench._harness = replace(bench._harness, allows_effects=True)
    return bench


def timed(bench: Bench, seconds: float, watch: RunListener) -> Bench:
    """The same bench, with a deadline for each of its runs in this process."""
    bench = copy.copy(bench)
    bench._harness = bench._harness.with_deadline(seconds, watch=watch)
    return bench


def workers_of(bench: Bench, size: int | None) -> "Workers":
    """This many processes that each load the bench, or with no `size` this process alone."""
    from harness_lab.sweep.workers import Workers

    return Workers(definition_of(bench), size, None if size is None else _location_of(bench))


def case_of(bench: Bench, index: int) -> Any:
    return definition_of(bench).case(index)


def clean_runs(
    bench: Bench, mode: Mode, *, seed: int | None = None, seeds: int = 1
) -> Iterator[Run]:
    """Each case once, with no fault. More seeds add cases only where they are generated."""
    first = bench.seed if seed is None else seed
    coverage = Coverage((mode,), first, seeds if callable(bench.cases) else 1)
    called: set[str] = set()
    for run in definition_of(bench).runs(coverage, mode):
        called.update(call.step for call in run.trace)
        picks = bench._harness.answer is not None and run.error is None
        yield AnsweredRun.of(run, bench._harness.answer_of(run)) if picks else run
    checks = bench._harness.checks
    checks.refuse_unmatched_files(called)
    if idle := [name for name in checks.named_steps if name not in called]:
        warn_of_uncalled(idle, "a clean run")


def sweep_of(bench: Bench, coverage: Coverage, execution: Execution) -> Sweep:
    """A sweep that has not begun. Only workers and journals need to know where the bench is."""
    needs_location = execution.isolates or execution.journal is not None
    location = _location_of(bench) if needs_location else None
    return Sweep(definition_of(bench), location, coverage, execution)


def import_bench(target: str) -> tuple[Bench, str | None]:
    """The bench at `file.py:name` or `module:name`, and the file that holds it."""
    source, _, name = target.rpartition(":")
    module = import_users_module(source)
    if not hasattr(module, name):
        benches = [key for key, value in vars(module).items() if isinstance(value, Bench)]
        raise UsageError(f"{source}: {unknown_name('bench', name, benches)}")
    found = getattr(module, name)
    if callable(found):
        found = users_code(found, f"{target} is not a bench, and calling it gave none")
    if not isinstance(found, Bench):
        raise UsageError(f"{target} is a {type(found).__name__}, not an hl.Bench")
    return found, getattr(module, "__file__", None)


def found_at(target: str, find: Finder) -> Bench:
    """The bench that `find` gives for the target. A worker will find it in the same way."""
    bench, file = find(target)
    return _located(bench, BenchLocation(target, file, partial(_reload, find)))


def _reload(find: Finder, location: BenchLocation) -> tuple[BenchDefinition, str | None]:
    bench = found_at(location.target, find)
    for checks in location.checks:
        bench = bench.with_checks(checks)
    here = _location_of(bench)
    return definition_of(bench), None if here is None else here.digest()


def _located(bench: Bench, location: BenchLocation) -> Bench:
    located = copy.copy(bench)
    located._origin = location, bench._harness, bench.cases
    return located


def _location_of(bench: Bench) -> BenchLocation | None:
    if bench._origin is not None:
        location, harness, cases = bench._origin
        # A copy that was changed after loading is not what a worker would get.
        if harness is bench._harness and cases is bench.cases:
            return location
    if (named := top_level_name(bench)) is None:
        return None
    return BenchLocation(*named, partial(_reload, import_bench))


def _listed_cases(cases: Iterable[Any]) -> list[Any]:
    if isinstance(cases, str | bytes | dict) or not isinstance(cases, Iterable):
        raise UsageError(f"cases takes a list, or a function from seed to case, not {brief(cases)}")
    listed = list(cases)
    if not listed:
        raise UsageError("a bench needs at least one case")
    return listed
