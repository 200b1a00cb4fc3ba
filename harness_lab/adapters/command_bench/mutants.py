"""Code faults in a replayed command. `recorder/switching.py` is the other end.

A slip is in the program for all its conversations, as a real one is. So it has one trial, which is
filed under the case and the step that first reach it.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from harness_lab.adapters.command_bench.cases import Case, run_in
from harness_lab.adapters.command_bench.director import Asked, Ended, Fault
from harness_lab.adapters.command_bench.program import Program
from harness_lab.chat.recording.events import Function
from harness_lab.recorder.switching import position_of
from harness_lab.sweep.faults.code.kinds import KINDS
from harness_lab.sweep.faults.code.reach import Places
from harness_lab.sweep.faults.code.source import Mutant, Source, source_of
from harness_lab.sweep.faults.injection import Injection

# Each variant is compiled in, and a long list has one for each of its items.
_MOST_VARIANTS = 4
_SPARE_TURNS, _TURNS_PER_CLEAN_TURN = 200_000, 100


def _variants(count: int) -> range:
    return range(0, count, -(-count // _MOST_VARIANTS) or 1)


def _name_of(file: str, place: int, kind: str, variant: int) -> str:
    return f"{kind} {variant} {place} {file}"


class Switched(Fault):
    """The source has its switches, and none is turned."""

    @property
    def orders(self) -> dict[str, Any]:
        return {"switches": True}

    def answer(self, question: dict[str, Any], asked: list[Asked]) -> Any:
        if question["about"] == "ran_away":
            raise Ended
        if question["about"] != "slips" or (source := source_of(question["file"])) is None:
            return None
        slips = defaultdict(list)
        for position, name, text in _slips_in(source):
            slips[position].append((name, text))
        return slips


def _slips_in(source: Source) -> Iterator[tuple[str, str, str]]:
    for place, span in enumerate(source.places):
        for kind in KINDS:
            slips = source.slips_at(place, kind)
            for variant in _variants(len(slips)):
                name = _name_of(source.file, place, kind, variant)
                yield position_of(span.node), name, ast.unparse(slips[variant])


class _FirstReach(NamedTuple):
    """`step` is the id of the call that it was in, and `begun` the number of calls before it."""

    step: str | None
    begun: int


class _Probing(Switched):
    def __init__(self) -> None:
        self.reached: dict[tuple[str, int], _FirstReach] = {}
        self.turns = 0

    @property
    def orders(self) -> dict[str, Any]:
        return {**super().orders, "probes": True}

    def answer(self, question: dict[str, Any], asked: list[Asked]) -> Any:
        if question["about"] == "reached":
            _, _, place, file = question["slip"].split(" ", 3)
            first = _FirstReach(question["step"], question["begun"])
            self.reached.setdefault((file, int(place)), first)
        elif question["about"] == "turns":
            self.turns += question["count"]
        return super().answer(question, asked)


class Slipping(Switched):
    """The run goes on to the program's end, or to the first test that fails only now."""

    def __init__(self, injection: Injection, mutant: Mutant, turns: int, failing: set[Any]) -> None:
        self._injection, self._failing = injection, failing
        self._slip = _name_of(mutant.file, mutant.place, mutant.kind, mutant.variant)
        self._most_turns = _SPARE_TURNS + _TURNS_PER_CLEAN_TURN * turns

    @property
    def orders(self) -> dict[str, Any]:
        return {**super().orders, "slip": self._slip, "most_turns": self._most_turns}

    def answer(self, question: dict[str, Any], asked: list[Asked]) -> Any:
        if question["about"] == "reached":
            self.has_fired = self._injection.reached = True
            self._injection.hits[:] = [(0, ())]
        return super().answer(question, asked)

    def is_over_after(self, test: str, failed: bool) -> bool:
        return failed and test not in self._failing


class SwitchedPlaces(Places):
    def _variants_of(self, count: int) -> range:
        return _variants(count)


class FirstReaches:
    """What one clean run with switches reaches. It is made when it is first needed."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.turns = 0

    @cached_property
    def by_case(self) -> dict[Case, dict[str | None, set[tuple[str, int]]]]:
        """The places of each case, by the function of their step. None is for those in no step."""
        program, probing = self._program, _Probing()
        recording = program.fresh(probing, None, 10 * program.patience).recording
        self.turns = probing.turns
        steps = {
            event.id: (case, event.name)
            for case in program.cases
            for event in run_in(recording, case).events
            if isinstance(event, Function)
        }
        starts = sorted(program.script.starts.items(), key=lambda pair: pair[1])
        places: dict[Case, dict[str | None, set[Any]]] = defaultdict(lambda: defaultdict(set))
        for place, (step, begun) in probing.reached.items():
            earlier = [case for case, start in starts if start < begun] or [starts[0][0]]
            case, function = steps.get(step or "", (earlier[-1], None))
            places[case][function].add(place)
        return places
