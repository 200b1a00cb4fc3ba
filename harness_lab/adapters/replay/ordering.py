"""Says when each reply is due, so that calls which race end as they did in the recording.

A reply waits for all that its process did while the recorded call waited, and for nothing else.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from harness_lab.chat.recording.events import Http, Recording

LOOK_AGAIN_SECONDS = 0.02
_LEAST_PATIENCE = 0.05
_LONGEST_WAIT = 30.0

Moment = tuple[str, bool]


@dataclass(eq=False)
class Waiting:
    """A call that has not had its reply. `twin` is None for one that the recording lacks."""

    twin: Http | None
    process: int
    is_async: bool
    asked_at: float
    not_before: float = 0.0
    # How far its window is known to be done, and how long its process has done nothing.
    reached: int = 0
    idle: float = 0.0


@dataclass
class _Process:
    waiting: list[Waiting] = field(default_factory=list)
    # It has its reply, and the program has not yet taken it.
    released: Waiting | None = None
    looked_at: float = 0.0
    cpu: float = 0.0


class Order:
    """A program that has changed may never make a call. One that idles is not waited for long."""

    def __init__(self, recording: Recording) -> None:
        moments: dict[str, list[tuple[float, Moment]]] = defaultdict(list)
        for each in recording.exchanges:
            if not each.own:
                moments[each.process] += [
                    (each.began, (each.id, False)),
                    (each.ended, (each.id, True)),
                ]
        self._moments = {
            name: [m for _, m in sorted(own, key=lambda m: m[0])] for name, own in moments.items()
        }
        self._place = {m: at for own in self._moments.values() for at, m in enumerate(own)}
        self._done: set[Moment] = set()
        self._processes: dict[int, _Process] = defaultdict(_Process)
        self._patience = 1.5

    @property
    def is_anyone_waiting(self) -> bool:
        return any(process.waiting for process in self._processes.values())

    def arrives(self, call: Waiting) -> bool:
        """Whether it can have its reply at once."""
        process = self._processes[call.process]
        if call.twin is not None:
            self._done.add((call.twin.id, False))
            call.reached = self._place.get((call.twin.id, False), 0)
        for other in process.waiting:
            other.idle = 0.0
        is_alone = not process.waiting and process.released is None and not self._overlapped(call)
        if (
            is_alone
            and call.not_before <= call.asked_at
            and not (call.twin and call.twin.cancelled)
        ):
            return True
        process.waiting.append(call)
        return False

    def leaves(self, call: Waiting) -> None:
        """The program has taken the reply, or given the call up."""
        process = self._processes[call.process]
        if call.twin is not None:
            self._done.add((call.twin.id, True))
        if process.released is call:
            process.released = None
        with suppress(ValueError):
            process.waiting.remove(call)

    def due(self, now: float) -> list[Waiting]:
        """Of calls on an event loop, one at a time for each process."""
        found = []
        for pid, process in self._processes.items():
            if process.waiting:
                self._note_idleness(pid, process, now)
                while call := self._next_of(process, now):
                    process.waiting.remove(call)
                    process.released = call if call.is_async else process.released
                    found.append(call)
        return found

    def _next_of(self, process: _Process, now: float) -> Waiting | None:
        is_taken = process.released is None
        free = [
            c
            for c in process.waiting
            if c.not_before <= now and (is_taken or not c.is_async or c.idle > 1)
        ]
        answered = [c for c in free if c.twin is not None and not c.twin.cancelled]
        if ready := [call for call in answered if self._has_its_turn(call)]:
            return min(ready, key=_ended)
        if stuck := [call for call in answered if self._has_waited_enough(call, now)]:
            return self._given_up_on(min(stuck, key=_ended))
        if any(c.twin is not None and not c.twin.cancelled for c in process.waiting):
            # A reply that is on its way may make the program give up the others.
            return None
        return next(
            (c for c in free if c.twin is None or self._has_waited_enough(c, now, 0.5)), None
        )

    def _overlapped(self, call: Waiting) -> bool:
        if call.twin is None or (call.twin.id, True) not in self._place:
            return False
        return self._place[call.twin.id, True] > call.reached + 1

    def _has_its_turn(self, call: Waiting) -> bool:
        if call.twin is None or (end := self._place.get((call.twin.id, True))) is None:
            return True
        moments = self._moments[call.twin.process]
        while call.reached < end and moments[call.reached] in self._done:
            call.reached += 1
        return call.reached >= end

    def _has_waited_enough(self, call: Waiting, now: float, more: float = 0.0) -> bool:
        took = call.twin.ended - call.twin.began if call.twin else 0.0
        patience = (
            (1.5 * took + more)
            if more
            else self._patience * took + _LEAST_PATIENCE + self._patience / 3
        )
        return call.idle > patience or now - call.asked_at > _LONGEST_WAIT + 2 * took

    def _given_up_on(self, call: Waiting) -> Waiting:
        """Nobody waits again for what this one did."""
        self._patience /= 2
        if call.twin is not None:
            end = self._place[call.twin.id, True]
            self._done.update(self._moments[call.twin.process][call.reached : end])
        return call

    @staticmethod
    def _note_idleness(pid: int, process: _Process, now: float) -> None:
        """Time counts only while the program sleeps, so that a busy machine changes nothing."""
        if (passed := now - process.looked_at) < LOOK_AGAIN_SECONDS:
            return
        is_busy, process.looked_at = False, now
        with suppress(psutil.Error, ValueError):
            seen = psutil.Process(pid)
            cpu, process.cpu = process.cpu, sum(seen.cpu_times()[:2])
            is_busy = cpu != process.cpu or seen.status() != psutil.STATUS_SLEEPING
        for call in process.waiting if not is_busy else ():
            call.idle += min(passed, 2 * LOOK_AGAIN_SECONDS)


def _ended(call: Waiting) -> float:
    return call.twin.ended if call.twin else 0.0
