"""Says when each reply is due, so that calls which race end as they did in the recording.

A reply waits for all that its process did while the recorded call waited, and for nothing else.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import psutil

from harness_lab.chat.recording.events import Http, Recording

LOOK_AGAIN_SECONDS = 0.02
# A reply waits this many times as long as it took, in a program that does nothing.
_PATIENCE = 1.5
_GRACE_SECONDS = 0.5
_LEAST_GRACE_SECONDS = 0.05
# For a reply that was sent and is never taken, as where a program drops a task.
_SECONDS_TO_TAKE_A_REPLY = 1.0
# For a program that never sleeps.
_LONGEST_WAIT_SECONDS = 30.0


class Moment(NamedTuple):
    """The beginning or the end of a recorded call."""

    call: str
    is_end: bool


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

    @property
    def had_a_reply(self) -> bool:
        return self.twin is not None and not self.twin.cancelled

    @property
    def took(self) -> float:
        return self.twin.ended - self.twin.began if self.twin else 0.0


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
        timed: dict[str, list[tuple[float, Moment]]] = defaultdict(list)
        for each in recording.exchanges:
            if not each.own:
                timed[each.process].append((each.began, Moment(each.id, is_end=False)))
                timed[each.process].append((each.ended, Moment(each.id, is_end=True)))
        self._moments = {
            process: [moment for _, moment in sorted(own, key=lambda pair: pair[0])]
            for process, own in timed.items()
        }
        self._place = {m: at for own in self._moments.values() for at, m in enumerate(own)}
        self._done: set[Moment] = set()
        self._processes: dict[int, _Process] = defaultdict(_Process)
        # It halves with each call that was waited for in vain.
        self._trust = 1.0

    @property
    def is_anyone_waiting(self) -> bool:
        return any(process.waiting for process in self._processes.values())

    def arrives(self, call: Waiting) -> bool:
        """Whether it can have its reply at once."""
        process = self._processes[call.process]
        if call.twin is not None:
            self._done.add(beginning := Moment(call.twin.id, is_end=False))
            call.reached = self._place.get(beginning, 0)
        for other in process.waiting:
            other.idle = 0.0
        is_alone = not process.waiting and process.released is None and not self._overlapped(call)
        is_held_back = call.not_before > call.asked_at or bool(call.twin and call.twin.cancelled)
        if is_alone and not is_held_back:
            return True
        process.waiting.append(call)
        return False

    def passes_over(self, recorded: Http) -> None:
        """Its request is answered from elsewhere, so nothing waits for it."""
        self._done.update(Moment(recorded.id, is_end) for is_end in (False, True))

    def leaves(self, call: Waiting) -> None:
        """The program has taken the reply, or given the call up."""
        process = self._processes[call.process]
        if call.twin is not None:
            self._done.add(Moment(call.twin.id, is_end=True))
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
        free = [call for call in process.waiting if _is_free(call, process, now)]
        answered = [call for call in free if call.had_a_reply]
        if ready := [call for call in answered if self._has_its_turn(call)]:
            return min(ready, key=_ended)
        if stuck := [call for call in answered if _has_waited(call, now, self._trust)]:
            return self._given_up_on(min(stuck, key=_ended))
        if any(call.had_a_reply for call in process.waiting):
            # A reply that is on its way may make the program give up the others.
            return None
        return next((call for call in free if not call.twin or _has_waited(call, now, 1.0)), None)

    def _end_of(self, call: Waiting) -> int:
        """Where its window ends, among the moments of its process."""
        return self._place.get(Moment(call.twin.id, is_end=True), 0) if call.twin else 0

    def _moments_around(self, call: Waiting) -> list[Moment]:
        return self._moments.get(call.twin.process, []) if call.twin else []

    def _overlapped(self, call: Waiting) -> bool:
        return self._end_of(call) > call.reached + 1

    def _has_its_turn(self, call: Waiting) -> bool:
        moments, end = self._moments_around(call), self._end_of(call)
        while call.reached < end and moments[call.reached] in self._done:
            call.reached += 1
        return call.reached >= end

    def _given_up_on(self, call: Waiting) -> Waiting:
        """Nobody waits again for what this one did."""
        self._trust /= 2
        self._done.update(self._moments_around(call)[call.reached : self._end_of(call)])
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
        if not is_busy:
            for call in process.waiting:
                call.idle += min(passed, 2 * LOOK_AGAIN_SECONDS)


def _is_free(call: Waiting, process: _Process, now: float) -> bool:
    is_behind_another = call.is_async and process.released is not None
    return call.not_before <= now and (
        not is_behind_another or call.idle > _SECONDS_TO_TAKE_A_REPLY
    )


def _has_waited(call: Waiting, now: float, trust: float) -> bool:
    patience = trust * (_PATIENCE * call.took + _GRACE_SECONDS) + _LEAST_GRACE_SECONDS
    return call.idle > patience or now - call.asked_at > _LONGEST_WAIT_SECONDS + 2 * call.took


def _ended(call: Waiting) -> float:
    return call.twin.ended if call.twin else 0.0
