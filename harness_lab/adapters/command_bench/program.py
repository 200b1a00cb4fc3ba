"""A command with its recording: its clean replays, and the cheapest faithful way to run a trial."""

import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from functools import cached_property, reduce
from operator import or_
from pathlib import Path
from typing import Any

from harness_lab.adapters.command_bench.breaking import InCase
from harness_lab.adapters.command_bench.cases import (
    Case,
    Script,
    calls_in,
    cases_of,
    run_in,
    script_of,
)
from harness_lab.adapters.command_bench.director import Director, Fault
from harness_lab.adapters.command_bench.judging import (
    Failures,
    departure_of,
    failures_of,
    items_of,
    label_events,
)
from harness_lab.adapters.command_bench.leavings import Usual
from harness_lab.adapters.command_bench.stage import Played, Stage
from harness_lab.adapters.containment import way_of_containing
from harness_lab.adapters.replay.running import Replay
from harness_lab.chat.recording.events import Function
from harness_lab.core.errors import NothingToScore
from harness_lab.core.values.describe import shorten
from harness_lab.recorder.trials import EARLY
from harness_lab.sweep.engine.calibration import CALIBRATION_RUNS
from harness_lab.sweep.engine.steady import Clock

_SPARE_SECONDS, _SECONDS_PER_CLEAN_SECOND = 5.0, 5
_SPARE_SECONDS_OF_A_TEST_FORK = 2.0
_CALLS_AS_DEAR_AS_A_FORK = 8
# Where a process is parked, the best first: ahead of the case, at its first call, or earlier.
_AT_THE_CASE, _AT_THE_FIRST_CALL, _BEFORE_THREADS, _NOWHERE = range(4)


class Program:
    """Without `forks`, each trial is a new process. `paced` is as for `Replayer`."""

    def __init__(
        self, replay: Replay, paced: Collection[str | None], *, forks: bool = True
    ) -> None:
        self.replay, self._paced, self._forks = replay, paced, forks
        self.cases = cases_of(replay.recording)
        self._by_test = any(case.is_test for case in self.cases)
        self._clock = Clock()
        self._usual: dict[str | None, Usual] = {}
        self._clean: list[Played] = []
        self._tests: dict[str, str] = {}
        self._way = _AT_THE_CASE
        # The parked process, by where it waits and whether its source has switches.
        self._parked: dict[tuple[int, bool], Stage] = {}
        # As the last fork with no fault showed.
        self._seconds_per_call: float | None = None

    def clean(self, timed: Callable[[Callable[[], Played]], Played] | None = None) -> list[Played]:
        """Whole runs in new processes, which all cases share. `timed` is put around each."""
        while len(self._clean) < CALIBRATION_RUNS:
            played = timed(self._clean_replay) if timed else self._clean_replay()
            self._clean.append(played)
        return self._clean

    def _clean_replay(self) -> Played:
        played = self.fresh(Fault(), None, self.replay.seconds, names_sources=True)
        if reason := _why_unfit(played):
            raise NothingToScore(
                f"the command does not follow its recording: {reason}. `harness-lab replay` shows "
                "where; record anew if that is meant"
            )
        for file in played.director.sources:
            # A journal rests on the files that this process has read.
            with suppress(OSError):
                Path(file).read_bytes()
        return played

    @cached_property
    def script(self) -> Script:
        return script_of(self.clean()[0].recording, self.cases, self._tests)

    @property
    def patience(self) -> float:
        return _SPARE_SECONDS + _SECONDS_PER_CLEAN_SECOND * max(p.seconds for p in self.clean())

    @cached_property
    def failures(self) -> Failures:
        """What goes wrong with no fault."""
        return reduce(or_, map(failures_of, self.clean()))

    def seconds_for(self, case: Case, runs: int) -> float:
        """About how long so many trials of the case take. The first question tries a fork."""
        whole = min(played.seconds for played in self.clean())
        if not runs or (self._seconds_per_call is None and self.parked_for(case) is None):
            return runs * whole
        return whole + runs * self._calls_in_a_fork(case) * (self._seconds_per_call or 0)

    def _calls_in_a_fork(self, case: Case) -> int:
        """It plays from where it was parked to the end of the program, or of the case's test."""
        starts, calls = self.script.starts, len(calls_in(self.clean()[0].recording))
        later = (start for start in starts.values() if start > starts.get(case, 0))
        end = min(later, default=calls) if case in self.script.tests else calls
        return end - max(self._moment(case, False) or 0, 0) + _CALLS_AS_DEAR_AS_A_FORK

    def usual(self, test: str | None) -> Usual:
        """What the clean runs leave behind, in all or up to the end of this test."""
        if test not in self._usual:
            self._usual[test] = Usual([items_of(each, test) for each in self.clean()], self._clock)
        return self._usual[test]

    def fresh(self, fault: Fault, usual: Usual | None, seconds: float, **plan: Any) -> Played:
        with closing(Stage(self.replay, plan)) as stage:
            return self._labelled(stage.play(self._director(fault, usual), seconds))

    def play(
        self, case: Case, fault: Fault, usual: Usual, seconds: float, switches: Fault | None = None
    ) -> Played:
        """`switches` is the fault that stands in while a process with code faults is parked."""
        for _ in range(2):
            if (stage := self.parked_for(case, switches)) is None:
                break
            if played := stage.fork(self._director(fault, usual, stage.parked_under), seconds):
                return self._labelled(played)
            _close(self._parked)
        return self.fresh(fault, usual, seconds)

    def is_parked_for(self, case: Case) -> bool:
        return (self._moment(case, False), False) in self._parked

    def parked_for(self, case: Case, switches: Fault | None = None) -> Stage | None:
        """None where no fork behaves as a new process does."""
        while (moment := self._moment(case, switches is not None)) is not None:
            key = moment, switches is not None
            if key in self._parked:
                return self._parked[key]
            _close(self._parked, lambda other: other[1] == key[1])  # noqa: B023
            stage = self._parked[key] = Stage(self.replay, {"park": moment})
            director = self._director(switches or Fault(), self.usual(None))
            if stage.park(director, self.patience) and self._forks_alike(stage, case, switches):
                return stage
            self._parked.pop(key).close()
            while self._moment(case, key[1]) == moment:
                self._way += 1
        return None

    def _moment(self, case: Case, has_switches: bool) -> int | None:
        if not self._can_fork or self._way >= _NOWHERE:
            return None
        start = self.script.starts.get(case, 0)
        if self._way == _BEFORE_THREADS or self._must_park_early or (has_switches and not start):
            return EARLY
        if self._way == _AT_THE_FIRST_CALL:
            return EARLY if has_switches else 0
        return start

    @cached_property
    def _can_fork(self) -> bool:
        """Only in namespaces can what a trial wrote be undone."""
        return self._forks and not self.replay.is_proxied and way_of_containing() == "namespaces"

    @cached_property
    def _must_park_early(self) -> bool:
        """A server or a worker of the program's own would not be there in a fork."""
        recording = self.clean()[0].recording
        has_a_server = any(each.own and not each.in_process for each in recording.exchanges)
        return has_a_server or len({event.process for event in calls_in(recording)}) > 1

    def _forks_alike(self, stage: Stage, case: Case, switches: Fault | None) -> bool:
        """A second try allows for a value that varies, and by chance did not in the clean runs."""
        test = None if switches else self.script.tests.get(case)
        clean, usual = self.clean()[0], self.usual(test)
        seconds = _SPARE_SECONDS_OF_A_TEST_FORK + 2 * clean.seconds
        for _ in range(2):
            began, fault = time.monotonic(), switches or InCase(case, self.script)
            played = stage.fork(self._director(fault, usual, stage.parked_under), seconds)
            if played is None or played.is_late:
                return False
            departure, _ = departure_of(self._labelled(played), usual, test)
            ends_alike = played.status in (None, clean.status)
            ends_alike = ends_alike and _functions_in(played, case) >= _functions_in(clean, case)
            if ends_alike and not any(departure) and not failures_of(played) - self.failures:
                self._seconds_per_call = (time.monotonic() - began) / self._calls_in_a_fork(case)
                return True
        return False

    def _director(
        self, fault: Fault, usual: Usual | None, parked: Director | None = None
    ) -> Director:
        drawn = None if usual is None else self._drawn
        return Director(self.replay, self._paced, fault, usual, drawn, parked)

    @cached_property
    def _drawn(self) -> frozenset[str]:
        """The recording's ids that each run draws anew."""
        return frozenset(old for played in self.clean() for old in played.director.renamed)

    def _labelled(self, played: Played) -> Played:
        tests = label_events(played, self._by_test)
        if not self._clean:
            self._tests = tests
        return played


def _functions_in(played: Played, case: Case) -> set[str]:
    events = run_in(played.recording, case).events
    return {event.name for event in events if isinstance(event, Function)}


def _close(parked: dict[Any, Stage], is_meant: Callable[[Any], bool] = lambda _: True) -> None:
    for key in list(filter(is_meant, parked)):
        parked.pop(key).close()


def _why_unfit(played: Played) -> str | None:
    asking = [each for each in played.director.asked if each.is_model]
    if played.is_late:
        return f"it did not end within {played.seconds:.0f} s"
    if not asking:
        said = shorten(played.last_errors.rpartition("\n")[2], 200)
        return f"it asked no model, and exited with {played.status}" + (said and f" ({said})")
    lost = (each.match for each in asking if each.match.recorded is None or each.match.is_extra)
    return next((match.doubt for match in lost if match.doubt), None)
