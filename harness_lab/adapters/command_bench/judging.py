"""Reads one run of the command: the alarms that it raised, and what left it changed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeGuard

from harness_lab.adapters.command_bench.breaking import InFunction, InReply
from harness_lab.adapters.command_bench.cases import Case, run_in
from harness_lab.adapters.command_bench.director import Asked
from harness_lab.adapters.command_bench.leavings import Departure, Item, Usual, items_of_effects
from harness_lab.adapters.command_bench.sites import Built, built
from harness_lab.adapters.command_bench.stage import Played
from harness_lab.adapters.watching.runs import RecordedRun
from harness_lab.chat.recording.events import Event, Http, Raising, TestOutcome
from harness_lab.checks.checkset import CheckSet
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.step_name import StepKind, StepName
from harness_lab.core.values.describe import shorten
from harness_lab.recorder.bodies import request_fields
from harness_lab.recorder.tape import cleaned
from harness_lab.sweep.engine.recorded import Harm, ReplayedRun

# A kind, such as `test`, and which one.
Failure = tuple[str, str | None]
Failures = Counter[Failure]

# The program shows these by itself.
_OWN_CHANNELS = ("traceback", "verdict")
_REPLIES = (StepKind.MODEL, StepKind.HTTP)


def label_events(played: Played, by_test: bool) -> dict[str, str]:
    """Gives each event the `run` that it is known to be of. Returns the test of each.

    Without `by_test`, the recording's conversations stay what they were, also inside tests.
    """
    recording, director, fault = played.recording, played.director, played.director.fault
    unsent = {id(each.request) for each in fault.crashed} if isinstance(fault, InReply) else ()
    never_made = {id(each.match) for each in director.asked if id(each.request) in unsent}
    tests, kept = {}, []
    for event in recording.events:
        if isinstance(event, Http) and event.served is not None:
            match, event.served = director.matches[int(event.served)], None
            if id(match) in never_made:
                continue
            if match.recorded is not None:
                event.served, event.run = match.recorded.id, match.recorded.run
        elif isinstance(fault, InFunction) and event.id in fault.claimed:
            event.run = fault.label
        kept.append(event)
    if director.cut_at is not None:
        kept.append(_unanswered(director.cut_at, fault.label))
    for event in kept:
        if event.test:
            tests[event.id] = event.test
            event.test = event.test if by_test or isinstance(event, TestOutcome) else None
    recording.events = kept
    return tests


def _unanswered(asked: Asked, label: str | None) -> Http:
    """The program was ended before it could write this request down, and checks must see it."""
    request = asked.request
    return Http(
        event="model" if asked.is_model else "http",
        id="unanswered",
        began=asked.at,
        ended=asked.at + 1e-6,
        test=request.test,
        run=label or asked.label,
        cancelled=True,
        method=request.method,
        url=request.url.partition("?")[0],
        **cleaned(request_fields(request.body)),
    )


def items_of(played: Played, test: str | None = None) -> list[Item]:
    """The requests come first. With `test`, those of a clean run up to the end of that test."""
    asked, effects = played.director.asked, played.effects
    if test in played.director.tests:
        count, effects = played.director.tests[test]
        asked = asked[:count]
    has_tests = any(isinstance(event, TestOutcome) for event in played.recording.events)
    # Under pytest, each test's outcome stands in place of the output.
    printed = [] if has_tests or test else played.printed
    lines = (Item("printed", "", line) for line in printed)
    return [*(each.item for each in asked), *items_of_effects(effects), *lines]


def failures_of(played: Played) -> Failures:
    """Each way in which the program said that something went wrong."""
    crashes = (_key_of(event) for event in played.recording.events if _is_crash(event))
    return Counter([*crashes, *(key for key, _ in _alarms(played))])


def _alarms(played: Played) -> Iterator[tuple[Failure, Finding]]:
    """Apart from its crash, which a run is diagnosed with."""

    def alarm(rule: str, message: str, source: str | None = None) -> Finding:
        return Finding(True, channel="traceback", message=message, rule=rule, source=source)

    events, status = played.recording.events, played.status
    for event in events:
        if isinstance(event, TestOutcome) and event.outcome == "failed":
            why = shorten(event.text.partition("\n")[0], 200)
            yield ("test", event.test), alarm("test", f"the test {event.test} failed: {why}")
        elif isinstance(event, Raising) and event.in_thread:
            message = f"a thread ended with {event.described}"
            yield _key_of(event), alarm("crash", message, event.line_that_raised)
    if status and not any(_is_crash(e) or isinstance(e, TestOutcome) for e in events):
        yield ("exit", str(status)), alarm("exit", f"the command exited with {status}")


def _is_crash(event: Event) -> TypeGuard[Raising]:
    return isinstance(event, Raising) and event.event == "crash" and not event.in_thread


def _key_of(crash: Raising) -> Failure:
    return "crash", f"{crash.raised} {crash.line_that_raised}"


def alone(played: Played, case: Case) -> Played:
    """With the case's events, and the tests'. Making a run changes its grouping, so this is new."""
    own = run_in(played.recording, case).events
    events = [e.model_copy(update={"run": case.label}) for e in own if e.event != "test"]
    events += [event for event in played.recording.events if event.event == "test"]
    recording = replace(played.recording, events=events, grouping=None)
    return played._replace(recording=recording, status=None)


def run_with_alarms(played: Played, case: Case, checks: CheckSet, expected: Failures) -> Built:
    """Whatever goes wrong after a fault is this case's, unless it does with no fault too."""
    own, events = run_in(played.recording, case), played.recording.events
    crashes = (e for e in events if _is_crash(e) and not expected[_key_of(e)])
    own = replace(own, events=[*own.events, *(e for e in crashes if e not in own.events)])
    made, left = built(own, played.recording, checks), expected.copy()
    for key, finding in _alarms(played):
        left[key] -= 1
        if left[key] < 0:
            made.run.findings += (finding,)
    return made


def departure_of(played: Played, usual: Usual, test: str | None) -> tuple[Departure, list[Asked]]:
    """Also gives the requests that have changed. Of a cut run, only some of it counts."""
    director, words = played.director, played.director.fault.words
    asked = director.asked
    if isinstance(director.fault, InReply) and director.fault.crashed:
        unsent = {id(each.request) for each in director.fault.crashed}
        asked[:] = [each for each in asked if id(each.request) not in unsent]
    new, gone = usual.departure(items_of(played, test), words)
    # To ask again, or to ask less, sends the model nothing wrong.
    new = {at: i for at, i in new.items() if i.kind != "requests" or not usual.has(i, words)}
    changed = [asked[at] for at in new if at < len(asked) and not usual.has(new[at], words)]
    if director.cut_at is not None:
        # A file may be half written, and what is missing may have been yet to come.
        new = {at: item for at, item in new.items() if at < len(asked) or item.kind == "printed"}
        changed.append(director.cut_at)
    places = {item[:2] for item in new.values()}
    is_whole = played.status is not None or (test is not None and director.cut_at is None)
    gone = [i for i in gone if i[:2] in places or (is_whole and i.kind != "requests")]
    return Departure(new, gone), changed


def harm_of(departure: Departure, was_cut: bool) -> Harm:
    kinds = {item.kind for item in (*departure.new.values(), *departure.gone)}
    if kinds - {"requests"}:
        return "silent_wrong"
    return "reached_model" if kinds or was_cut else "unnoticed"


def replayed_run(
    run: RecordedRun,
    answer: object,
    harm: Harm = "unnoticed",
    changed_at: float | None = None,
) -> ReplayedRun:
    """`changed_at` is when the first request left that the recording has no reply to."""
    has_failed = any(f.channel == "traceback" and f.step is None for f in run.findings)
    shown = _OWN_CHANNELS if has_failed else ("verdict",)
    return ReplayedRun(
        run.case,
        run.mode,
        run.trace,
        run.output,
        run.error,
        run.findings,
        answer,
        harm=harm,
        checked=run.findings,
        unchecked=tuple(f for f in run.findings if f.channel in shown and not f.recovered),
        unverified=() if changed_at is None else tuple(_unverified(run, changed_at)),
    )


def _unverified(run: RecordedRun, changed_at: float) -> Iterator[Finding]:
    """From the reply to a changed request on, a live run would have gone otherwise."""
    ended = {(c.step, c.index): c.recorded.ended for c in (*run.beneath, *run.trace) if c.recorded}
    replies = (at for (step, _), at in ended.items() if StepName.of(step).kind in _REPLIES)
    replied_at = min((at for at in replies if at > changed_at), default=changed_at)
    for found in run.findings:
        at = ended.get((found.step or "", found.call or 0), replied_at)
        if found.channel not in _OWN_CHANNELS and at >= replied_at:
            yield found
