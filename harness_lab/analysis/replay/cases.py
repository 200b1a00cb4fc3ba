"""Picks one conversation out of a recording, by what its user knows it by."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness_lab.analysis.replay.expected import recordings_at, save_recording
from harness_lab.chat.message import Message
from harness_lab.chat.recording.agents import agents_in
from harness_lab.chat.recording.events import Event, Http, Recording, TestOutcome
from harness_lab.chat.recording.runs import GroupedRun, grouped
from harness_lab.core.errors import UsageError
from harness_lab.core.files.writing import FilePath
from harness_lab.core.values.describe import counted, shorten

_MOST_LISTED = 8
_WIDTH = 70


@dataclass(frozen=True)
class Case:
    """A conversation. Its `number` counts from 0, as in the reports of `diagnose`."""

    number: int
    recording: Recording
    run: GroupedRun

    @property
    def test(self) -> str | None:
        return next((event.test for event in self.run.events if event.test), None)

    @cached_property
    def questions(self) -> list[str]:
        """The user's turns in order, also those that a later request no longer holds."""
        placed = list(self.run.placed.values())
        if not placed:
            return []
        _, main = agents_in(placed, {event.id: event for event in self.run.events})
        found: list[str] = []
        before: list[str] = []
        for each in placed:
            if each.thread is main.thread:
                turns = map(Message.of, each.exchange.turns.said)
                now = [message.text for message in turns if message.is_user_turn]
                found += _added(before, now)
                before = now
        return found

    @property
    def title(self) -> str:
        name = self.test or next(iter(self.questions), "")
        return f"case {self.number} ({shorten(name, _WIDTH)})"

    def alone(self) -> Recording:
        """As if it had been watched by itself, outside any command or test."""
        events = [
            event.model_copy(update={"test": None, "run": None, **_unserved(event)})
            for event in self.run.events
            if not isinstance(event, TestOutcome)
        ]
        used, shared = {event.process for event in events}, self.recording
        processes = {
            name: process.model_copy(update={"program": None, "steps": shared.named_steps})
            for name, process in shared.processes.items()
            if name in used
        }
        return Recording(processes=processes, events=events, lacks=shared.lacks)


def _unserved(event: Event) -> dict[str, None]:
    return {"served": None} if isinstance(event, Http) else {}


def _added(before: list[str], now: list[str]) -> list[str]:
    """What follows the turns that the two share. A history may lose its oldest ones."""
    shared = next(
        count
        for count in range(min(len(before), len(now)), -1, -1)
        if before[len(before) - count :] == now[:count]
    )
    return now[shared:]


def cases_in(recordings: Iterable[Recording]) -> list[Case]:
    runs = [(recording, run) for recording in recordings for run in grouped(recording).runs]
    return [Case(number, *each) for number, each in enumerate(runs)]


def case_named(name: str, cases: Sequence[Case]) -> Case:
    """By its number, or else by the whole or a part of a test's name or of a user's turn."""
    if name.isdecimal() and int(name) < len(cases):
        return cases[int(name)]
    wanted = _plain(name)
    words = set(wanted.split())
    ways: list[Callable[[str], bool]] = [
        lambda text: wanted in (text, text.rpartition("::")[2]),
        lambda text: wanted in text,
        lambda text: all(word in text for word in words),
    ]
    texts = [[_plain(text) for text in (case.test or "", *case.questions)] for case in cases]
    for fits in ways if wanted else ():
        found = [case for case, own in zip(cases, texts, strict=True) if any(map(fits, own))]
        if len(found) == 1:
            return found[0]
        if found:
            raise UsageError(f"{name!r} fits {_listed(found)}. Give --case one of the numbers")
    raise UsageError(f"no conversation fits {name!r}. The recording has {_listed(cases)}")


def write_case(path: FilePath, name: str, output: FilePath) -> Case:
    """Secrets are redacted once more, by the patterns that hold now."""
    case = case_named(name, cases_in(recordings_at(path)))
    save_recording(output, case.alone())
    return case


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _listed(cases: Sequence[Case]) -> str:
    titles = [case.title for case in cases[:_MOST_LISTED]]
    more = ", ..." if len(cases) > _MOST_LISTED else ""
    return f"{counted(len(cases), 'conversation')}: {', '.join(titles)}{more}"


def without_runs(recording: Recording, is_left_out: Callable[[GroupedRun], bool]) -> Recording:
    """What a whole command printed or changed is of no one run, so it goes as well."""
    gone = {event.id for run in grouped(recording).runs if is_left_out(run) for event in run.events}
    end = recording.end and recording.end.model_copy(
        update={"is_assumed": True, "has_effects": False}
    )
    events = [event for event in recording.events if event.id not in gone]
    return replace(recording, events=events, output=[], effects={}, end=end, grouping=None)
