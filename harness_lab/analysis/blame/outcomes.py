"""Reads from the replay of a mix whether one incident is still there."""

import copy
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness_lab.analysis.blame.search import Outcome
from harness_lab.analysis.compare.incident import Incident
from harness_lab.analysis.replay.gate import Verdict
from harness_lab.chat.recording.events import Raising, Recording, TestOutcome

_NAME_OF_AN_ERROR = re.compile(r"\A[\w.]+(?=:)")


@dataclass(frozen=True)
class Seen:
    """The little that is kept of a replay: its incidents' fingerprints by id, and its failures."""

    incidents: dict[str, frozenset[str]]
    failures: frozenset[str]
    # The functions and the places, as `file:line`, in the tracebacks of its crashes.
    raised_in: frozenset[str] = frozenset()

    @classmethod
    def of(cls, verdict: Verdict) -> "Seen":
        incidents: dict[str, frozenset[str]] = {}
        for each in verdict.comparison.incidents:
            incidents[each.id] = incidents.get(each.id, frozenset()) | each.fingerprints
        recording = verdict.replayed.recording
        crashes = (e for e in recording.events if isinstance(e, Raising) and e.event == "crash")
        raised_in = frozenset(
            str(v) for each in crashes for f in each.frames for v in (f.get("in"), f.get("at"))
        )
        return cls(incidents, failures_in(recording), raised_in)

    @property
    def fingerprints(self) -> frozenset[str]:
        return frozenset().union(*self.incidents.values())


def failures_in(recording: Recording) -> frozenset[str]:
    return frozenset(_failures(recording))


def _failures(recording: Recording) -> Iterable[str]:
    if recording.incomplete:
        yield "cut short"
    if recording.end and recording.end.exit:
        yield f"exit {recording.end.exit}"
    for event in recording.events:
        if isinstance(event, Raising) and event.raised and event.frames:
            yield f"{event.event} {event.raised} in {event.frames[-1].get('in')}"
        elif isinstance(event, TestOutcome) and event.outcome == "failed":
            yield f"test {event.test} {_NAME_OF_AN_ERROR.findall(event.text)}"


BROKEN = Seen({}, frozenset(["not run"]))


class Judge:
    """`unchanged` are replays of the new code. `expected` are the good code's own failures.

    A mix that fails or differs in a new way may hide the incident, and so tells nothing.
    """

    def __init__(
        self, incident: Incident, unchanged: Sequence[Seen], expected: frozenset[str] = frozenset()
    ) -> None:
        self._id = incident.id
        self._familiar = {id for seen in unchanged for id in seen.incidents}
        self._failures = expected.union(*(seen.failures for seen in unchanged))
        lasting = incident.fingerprints.intersection(*(seen.fingerprints for seen in unchanged))
        others = (own for id, own in unchanged[0].incidents.items() if id != incident.id)
        self._marks = lasting.difference(*others)
        self._of_the_base: frozenset[str] = frozenset()

    def allowing_for(self, base: Seen) -> "Judge":
        """The base may depart from what is expected too, as after a change that was meant."""
        lenient = copy.copy(self)
        lenient._familiar = self._familiar | base.incidents.keys()
        lenient._of_the_base = base.incidents.get(self._id, frozenset())
        return lenient

    def __call__(self, seen: Seen) -> Outcome:
        if not seen.failures <= self._failures:
            return Outcome.CANNOT_TELL
        if self._marks & seen.fingerprints or (not self._marks and self._id in seen.incidents):
            return Outcome.PRESENT
        in_its_place = seen.incidents.get(self._id, frozenset()) - self._of_the_base
        is_familiar = seen.incidents.keys() <= self._familiar and not in_its_place
        return Outcome.GONE if is_familiar else Outcome.CANNOT_TELL
