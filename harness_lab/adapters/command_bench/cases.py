"""The conversations of a recording as cases, and what a clean replay shows of each."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness_lab.adapters.watching.runs import case_from
from harness_lab.chat.recording.events import Event, Function, Http, Recording
from harness_lab.chat.recording.runs import GroupedRun, grouped
from harness_lab.chat.tasks import LoggedCase


class Case(NamedTuple):
    """`label` is the `run` of its events. `asked` is the test's name, or what the user said."""

    label: str
    asked: str
    is_test: bool = False


def cases_of(recording: Recording) -> list[Case]:
    """In the order of `replay --case`. The recording's events must have their `run`."""
    return [_case_of(run) for run in grouped(recording).runs]


def _case_of(run: GroupedRun) -> Case:
    label = str(run.events[0].run)
    if test := next((event.test for event in run.events if event.test), None):
        return Case(label, test, is_test=True)
    said: LoggedCase | list[Any] = next((case_from(each, {}) for each in run.placed.values()), [])
    return Case(label, str(next((m.get("content") for m in said if m.get("role") == "user"), "")))


def run_in(recording: Recording, case: Case) -> GroupedRun:
    """Empty where the program never came to the case."""

    def is_own(event: Event) -> bool:
        return event.test == case.asked if case.is_test else event.run == case.label

    return next((r for r in grouped(recording).runs if any(map(is_own, r.events))), GroupedRun())


def calls_in(recording: Recording) -> list[Event]:
    """The events that `recorder/trials.py` counts, in the order they began."""
    return [event for event in recording.events if isinstance(event, Http | Function)]


class CleanCall(NamedTuple):
    """A call of one of the user's functions, with the label of its case."""

    label: str | None
    args: dict[str, Any]


@dataclass
class Script:
    """How a clean replay went, so that a trial can tell what is of its case while it runs.

    calls: for each function, in their order.
    starts: for each case, how many calls came before the last quiet moment ahead of it.
    tests: the test in which each case took place, if in one.
    """

    calls: dict[str, list[CleanCall]] = field(default_factory=lambda: defaultdict(list))
    starts: dict[Case, int] = field(default_factory=dict)
    tests: dict[Case, str] = field(default_factory=dict)
    is_proxied: bool = False


def script_of(clean: Recording, cases: list[Case], tests: dict[str, str]) -> Script:
    """`tests` has the test of each event that took place in one."""
    owners = {event.id: case for case in cases for event in run_in(clean, case).events}
    script = Script(is_proxied=clean.program is not None and clean.program.through_proxy)
    quiet_at, busy_until = 0, 0.0
    for number, event in enumerate(calls_in(clean)):
        if event.began >= busy_until:
            quiet_at = number
        busy_until = max(busy_until, event.ended)
        if (case := owners.get(event.id)) is not None:
            script.starts.setdefault(case, quiet_at)
            if event.id in tests:
                script.tests[case] = tests[event.id]
        if isinstance(event, Function):
            script.calls[event.name].append(CleanCall(case and case.label, event.args))
    return script
