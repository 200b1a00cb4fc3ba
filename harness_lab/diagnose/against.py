"""Compares a run with good ones: the first call whose input matches and whose output does not."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from harness_lab.chat.messages import is_user_turn, messages_in
from harness_lab.logs.traces import as_stored
from harness_lab.records.run import Run
from harness_lab.records.trace import Call, by_finish
from harness_lab.values.compare import Difference
from harness_lab.values.differences import differences
from harness_lab.values.parts import embedded_json, part_at
from harness_lab.values.paths import Path

# Threads may start the same calls in another order, so a call's twin is sought among neighbours.
_NEIGHBOURS = 8
_MOST_COMPARED = 16


@dataclass(slots=True, eq=False)
class _GoodCall:
    """With the parts of its input and output that were different in a repeat of its case."""

    call: Call
    run: int
    varying_input: set[Path] = field(default_factory=set)
    varying_output: set[Path] = field(default_factory=set)


# A good run's calls, by step, input, and how often that input had come before.
_Calls = dict[tuple[str, bytes, int], _GoodCall]


class GoodRuns:
    """Fields named in `ignored` count as varying, wherever they are."""

    def __init__(self, runs: Iterable[Run], ignored: Iterable[str] = ()) -> None:
        self._ignored = frozenset(ignored)
        self._by_input: dict[tuple[str, bytes], list[_GoodCall]] = defaultdict(list)
        self._by_case: dict[tuple[str, bytes], list[_GoodCall]] = defaultdict(list)
        self._noisy_output: dict[str, set[Path]] = defaultdict(set)
        repeats: dict[bytes, list[_Calls]] = defaultdict(list)
        for number, run in enumerate(map(as_stored, runs)):
            case = _case_key(run.case)
            repeats[case].append(self._add(run, number, case))
        for calls in repeats.values():
            for one, other in combinations(calls[:_MOST_COMPARED], 2):
                self._measure_noise(one, other)
        self.count = sum(map(len, repeats.values()))
        self.repeated = self.count > len(repeats)

    def compare(self, run: Run) -> Iterator[tuple[Call, list[Difference]]]:
        """Each call whose input a good run had, as they finished, with how its output differs."""
        stored = as_stored(run)
        case = _case_key(stored.case)
        for call in by_finish(stored.trace):
            if call.raised is None and (twins := self._twins_of(call, case)):
                yield call, self._closest(call, twins)

    def _add(self, run: Run, number: int, case: bytes) -> _Calls:
        calls: _Calls = {}
        seen: Counter[tuple[str, bytes]] = Counter()
        for call in run.trace:
            if call.succeeded:
                key = call.step, _digest(_input_of(call))
                good = calls[*key, seen[key]] = _GoodCall(call, number)
                seen[key] += 1
                self._by_input[key].append(good)
                self._by_case[call.step, case].append(good)
        return calls

    def _measure_noise(self, one: _Calls, other: _Calls) -> None:
        unpaired = {(g.call.step, g.call.index): g for key, g in other.items() if key not in one}
        for key, good in one.items():
            twin = other.get(key) or _nearest(good.call, unpaired)
            if twin is not None:
                inputs = _varying(_input_of(good.call), _input_of(twin.call))
                outputs = _varying(good.call.output, twin.call.output)
                for each in (good, twin):
                    each.varying_input |= inputs
                    each.varying_output |= outputs
                if not inputs:
                    self._noisy_output[good.call.step] |= outputs

    def _twins_of(self, call: Call, case: bytes) -> list[_GoodCall]:
        """Inputs match apart from varying fields only within a case; across cases, exactly."""
        given = _input_of(call)
        exact = self._by_input.get((call.step, _digest(given)), [])
        of_case = self._by_case.get((call.step, case), [])
        return (
            [good for good in of_case if good in exact]
            or [
                good
                for good in of_case
                if (good.varying_input or self._ignored)
                and not any(self._stable(_input_of(good.call), given, good.varying_input))
            ]
            or exact[:_MOST_COMPARED]
        )

    def _closest(self, call: Call, twins: list[_GoodCall]) -> list[Difference]:
        output, outputs = call.output, [twin.call.output for twin in twins]
        varying = self._noisy_output[call.step].union(*(twin.varying_output for twin in twins))
        # The first answer in each good run: later ones may differ by what the run did meanwhile.
        firsts = list({t.run: t.call.output for t in reversed(twins)}.values())
        varying.update(*(_varying(firsts[0], other) for other in firsts[1:]))
        return min((list(self._stable(good, output, varying)) for good in outputs), key=len)

    def _stable(self, good: Any, now: Any, varying: set[Path]) -> Iterator[Difference]:
        for difference in differences(good, now):
            path = difference.path
            inside_varying = any(path[:length] in varying for length in range(len(path) + 1))
            if not inside_varying and self._ignored.isdisjoint(path):
                yield difference


def _nearest(call: Call, others: dict[tuple[str, int], _GoodCall]) -> _GoodCall | None:
    indexes = range(call.index - _NEIGHBOURS, call.index + _NEIGHBOURS + 1)
    near = [others[call.step, index] for index in indexes if (call.step, index) in others]
    given = _input_of(call)

    def distance(other: _GoodCall) -> tuple[int, int]:
        count = sum(1 for _ in differences(given, _input_of(other.call)))
        return count, abs(other.call.index - call.index)

    return min(near, key=distance, default=None)


def _varying(one: Any, other: Any) -> set[Path]:
    """A list whose length or order varies does so as a whole."""
    found: set[Path] = set()
    lists_seen: dict[Path, bool] = {}
    for path, _, _ in differences(one, other):
        for length, key in enumerate(path):
            outer = path[:length]
            if isinstance(key, int) and outer not in lists_seen:
                lists_seen[outer] = _reshuffled(part_at(one, outer), part_at(other, outer))
            if lists_seen.get(outer):
                path = outer
                break
        found.add(path)
    return found


def _reshuffled(one: Any, other: Any) -> bool:
    left, right = (sorted(map(_digest, embedded_json(side) or side)) for side in (one, other))
    return len(left) != len(right) or left == right


def _input_of(call: Call) -> dict[str, Any]:
    args, kwargs = call.inputs.restore()
    return {**{str(position): value for position, value in enumerate(args)}, **kwargs}


def _case_key(case: Any) -> bytes:
    """Two logged conversations are repeats of one case if the user said the same in both."""
    said = [message for message in messages_in(case) or () if is_user_turn(message)]
    return _digest(said if said and isinstance(case, list) else case)


def _digest(value: Any) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()
