"""A replayed command as a harness, for the one engine."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, NoReturn

from harness_lab.adapters.command_bench.breaking import InCase, InFunction, InReply
from harness_lab.adapters.command_bench.cases import Case, run_in
from harness_lab.adapters.command_bench.director import Fault
from harness_lab.adapters.command_bench.judging import (
    alone,
    departure_of,
    failures_of,
    harm_of,
    replayed_run,
    run_with_alarms,
)
from harness_lab.adapters.command_bench.leavings import Departure, Usual
from harness_lab.adapters.command_bench.mutants import (
    FirstReaches,
    Slipping,
    Switched,
    SwitchedPlaces,
)
from harness_lab.adapters.command_bench.program import Program
from harness_lab.adapters.command_bench.sites import Built, Site, built
from harness_lab.adapters.command_bench.stage import Played
from harness_lab.checks.checkset import CheckSet
from harness_lab.core.errors import UsageError
from harness_lab.core.records.run import Run
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.runtime.deadline import Overdue
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.modes import Mode
from harness_lab.runtime.scope import BodyHook
from harness_lab.sweep.bench import Bench, bench_around
from harness_lab.sweep.engine.calibration import Event, event_of
from harness_lab.sweep.engine.cost import Terms
from harness_lab.sweep.engine.recorded import RecordedHarness, ReplayedRun
from harness_lab.sweep.faults.catalogue import operator_named
from harness_lab.sweep.faults.code.reach import OUTSIDE_STEPS, Places
from harness_lab.sweep.faults.code.source import Mutant, source_of
from harness_lab.sweep.faults.injection import Injection
from harness_lab.sweep.faults.model import CODE

NOTE = (
    "The model is a recording, and gives the same reply whatever it is sent. So these rates "
    "cannot be compared with those of a live model."
)
_NO_DEPARTURE = Departure({}, [])


def bench_of(program: Program) -> Bench:
    declared_layers[OUTSIDE_STEPS] = OUTSIDE_STEPS
    harness = CommandHarness(
        _no_entry, CheckSet.of(None), program=program, reaches=FirstReaches(program)
    )
    return bench_around(harness, program.cases, [NOTE])


def _no_entry(_case: Any) -> NoReturn:
    raise UsageError("a recording's bench runs a command, and has no entry to call")


@dataclass(frozen=True, slots=True, kw_only=True)
class CommandHarness(RecordedHarness):
    """Each of the program's conversations is a case."""

    program: Program
    reaches: FirstReaches
    _turns: "count[int]" = field(default_factory=count)
    _sites: dict[Case, dict[str, Site]] = field(default_factory=dict)

    def run(
        self,
        case: Snapshot,
        mode: Mode,
        hook: BodyHook | None = None,
        terms: Terms | None = None,
        step_budget: int | None = None,
        other_modes: tuple[Mode, ...] = (),
    ) -> Run:
        """One of the clean replays in turn. With `terms`, after trials, a fork as they were."""
        own, program = case.restore(), self.program
        clean = program.clean(self._timed)
        test = program.script.tests.get(own)
        usual = program.usual(test)
        if self.watch.has_deadline and terms is None and self.seconds is None:
            # Its start must not count as part of the first trial.
            self._timed(lambda: program.parked_for(own))
        if terms is not None and program.is_parked_for(own):
            fault = InCase(own, program.script)
            played = self._timed(lambda: program.play(own, fault, usual, program.patience))
            return self._judged(played, own, usual, test).in_mode(mode)
        made = self._clean_run(own, clean[next(self._turns) % len(clean)])
        self._has_run()
        return replayed_run(made.run, usual.shown(_NO_DEPARTURE)).in_mode(mode)

    def _clean_run(self, case: Case, played: Played) -> Built:
        """A test that fails with no fault is a false alarm of its own case alone."""
        others = failures_of(played)
        del others["test", self.program.script.tests.get(case)]
        made = run_with_alarms(alone(played, case), case, self.checks, others)
        self._sites.setdefault(case, made.sites)
        return made

    def run_trial(self, case: Snapshot, mode: Mode, injection: Injection) -> ReplayedRun:
        own, program, point = case.restore(), self.program, injection.point
        self.watch.run_starts()
        site = self._site(own, point.step)
        test = program.script.tests.get(own)
        usual = program.usual(test)
        if point.mutant is not None:
            run = self._with_slip(own, injection, point.mutant)
        elif site is None or not _needs_the_program(site, point.operator.name):
            run = self._with_damaged_request(own, injection, usual)
        else:
            kind = InFunction if site.kind == "function" else InReply
            played = self._played(
                own, injection, usual, lambda: kind(own, program.script, site, injection)
            )
            run = self._judged(played, own, usual, test)
        self.watch.run_ends()
        self._has_run()
        return run.in_mode(mode)

    def _site(self, case: Case, step: str) -> Site | None:
        if case not in self._sites:
            self._clean_run(case, self.program.clean()[0])
        return self._sites[case].get(step)

    def _played(
        self, case: Case, injection: Injection, usual: Usual, fault: Callable[[], Fault]
    ) -> Played:
        program, point = self.program, injection.point
        seconds = self.seconds or program.patience
        played = program.play(case, fault(), usual, seconds, Switched() if point.mutant else None)
        if played.is_late and played.is_a_fork and not point.operator.by_request:
            # It may be waiting for a thread that a fork lacks.
            injection.hits.clear()
            played = program.fresh(fault(), usual, seconds + program.clean()[0].seconds)
        if played.is_late or played.director.ran_away:
            raise Overdue(injection)
        return played

    def reach(self, case: Snapshot, changed_since: str | None) -> Places:
        if self.program.replay.is_proxied:
            raise UsageError("code faults need Python, and this was recorded through the proxy")
        own = case.restore()
        self.program.clean(self._timed)
        by_function = self._timed(lambda: self.reaches.by_case)[own]
        if self.watch.has_deadline and by_function and self.seconds is None:
            self._timed(lambda: self.program.parked_for(own, Switched()))
        sites = self._clean_run(own, self.program.clean()[0]).sites
        steps = {site.function: name for name, site in reversed(sites.items()) if site.function}
        places: dict[str, set[tuple[str, int]]] = defaultdict(set)
        for function, reached in by_function.items():
            places[steps.get(function or "", OUTSIDE_STEPS)] |= reached
        files = {file for reached in places.values() for file, _ in reached}
        return SwitchedPlaces(dict(places), filter(None, map(source_of, files)), changed_since)

    def _with_slip(self, case: Case, injection: Injection, mutant: Mutant) -> ReplayedRun:
        """The run of the first conversation in which a step shows it, or else the case's own."""
        program, usual = self.program, self.program.usual(None)
        failing = {name for _, name in program.failures}
        slipping = partial(Slipping, injection, mutant, self.reaches.turns, failing)
        played = self._played(case, injection, usual, slipping)
        departure, changed = departure_of(played, usual, None)
        harm = harm_of(departure, played.director.cut_at is not None)

        def judged(shown: Played, each: Case) -> ReplayedRun:
            run = run_with_alarms(shown, each, self.checks, program.failures).run
            own = (asked.at for asked in changed if asked.label in (None, each.label))
            return replayed_run(run, usual.shown(departure), harm, min(own, default=None))

        for each in program.cases:
            run = judged(alone(played, each), each)
            at_steps = {event_of(f) for f in run.faults if f.step and f not in run.unverified}
            if at_steps and at_steps - self._clean_events(each):
                return run
        return judged(played, case)

    def _clean_events(self, case: Case) -> set[Event]:
        runs = (self._clean_run(case, played).run for played in self.program.clean())
        return {event_of(found) for run in runs for found in run.faults}

    def _with_damaged_request(self, case: Case, injection: Injection, usual: Usual) -> ReplayedRun:
        """The damage is done as the request leaves, and its reply is the same. So is the run."""
        recording = alone(self.program.clean()[0], case).recording
        run = built(run_in(recording, case), recording, self.checks, injection).run
        calls, answer = run.trace.of_step(injection.point.step), usual.shown(_NO_DEPARTURE)
        if (first := next((calls[at].recorded for at, _ in injection.hits), None)) is None:
            return replayed_run(run, answer)
        return replayed_run(run, answer, "reached_model", first.began)

    def _judged(self, played: Played, case: Case, usual: Usual, test: str | None) -> ReplayedRun:
        departure, changed = departure_of(played, usual, test)
        changed_at = min((each.at for each in changed), default=None)
        run = run_with_alarms(played, case, self.checks, self.program.failures).run
        harm = harm_of(departure, played.director.cut_at is not None)
        return replayed_run(run, usual.shown(departure), harm, changed_at)

    def _timed(self, work: Callable[[], Any]) -> Any:
        self.watch.run_starts()
        result = work()
        self.watch.run_ends()
        return result

    def _has_run(self) -> None:
        if self.on_run is not None:
            self.on_run()

    def seconds_for(self, cells: Mapping[int, Sequence[tuple[str, str]]]) -> float:
        total = 0.0
        for index, own in cells.items():
            case, began = self.program.cases[index], time.monotonic()
            sites = self._clean_run(case, self.program.clean()[0]).sites
            total += (time.monotonic() - began) * len(own)
            runs = sum(_needs_the_program(sites.get(step), operator) for step, operator in own)
            total += self.program.seconds_for(case, runs)
        return total


def _needs_the_program(site: Site | None, operator: str) -> bool:
    kind = operator_named(operator)
    return kind.fault == CODE or (site is not None and (site.kind != "request" or kind.skips_body))
