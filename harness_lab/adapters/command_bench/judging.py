"""Reads one run of the command: the alarms that it raised, and what left it changed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from harness_lab.adapters.command_bench.breaking import InFunction, InReply
from harness_lab.adapters.command_bench.cases import Case, run_in
from harness_lab.adapters.command_bench.director import Asked
from harness_lab.adapters.command_bench.leavings import Departure, Item, Usual, items_of_effects
from harness_lab.adapters.command_bench.sites import Built, built
from harness_lab.adapters.command_bench.stage import Played
from harness_lab.chat.recording.events import Event, Http, Raising, TestOutcome
from harness_lab.checks.checkset import CheckSet
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.run import Run
from harness_lab.core.values.describe import shorten
from harness_lab.recorder.bodies import request_fields
from harness_lab.recorder.tape import cleaned
from harness_lab.sweep.engine.recorded import Harm, ReplayedRun

# The program shows these by itself.
_OWN_CHANNELS = ("traceback", "verdict")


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
    request, twin = asked.request, asked.match.recorded
    return Http(
        event="model" if asked.is_model else "http",
        id="unanswered",
        began=asked.at,
        ended=asked.at + 1e-6,
        test=request.test,
        run=label or (twin.run if twin else None),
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


def failures_of(played: Played) -> Counter[tuple[str, str | None]]:
    """How the program said that something went wrong, apart from its crash."""
    return Counter(key for key, _ in _alarms(played))


def _alarms(played: Played) -> Iterator[tuple[tuple[str, str | None], Finding]]:
    def alarm(rule: str, message: str, source: str | None = None) -> Finding:
        return Finding(True, channel="traceback", message=message, rule=rule, source=source)

    events = played.recording.events
    for event in events:
        if isinstance(event, TestOutcome) and event.outcome == "failed":
            why = shorten(event.text.partition("\n")[0], 200)
            yield ("test", event.test), alarm("test", f"the test {event.test} failed: {why}")
        elif isinstance(event, Raising) and event.in_thread:
            message = f"a thread ended with {event.described}"
            yield ("thread", event.raised), alarm("crash", message, event.line_that_raised)
    if played.status and not any(_is_crash(e) or isinstance(e, TestOutcome) for e in events):
        yield (
            ("exit", str(played.status)),
            alarm("exit", f"the command exited with {played.status}"),
        )


def _is_crash(event: Event) -> bool:
    return isinstance(event, Raising) and event.event == "crash" and not event.in_thread


def trial_run(
    played: Played,
    case: Case,
    checks: CheckSet,
    clean_failures: Counter[tuple[str, str | None]],
    with_crash: bool = True,
) -> Built:
    """Whatever goes wrong after a fault is this case's, unless it does on the clean run too."""
    own = run_in(played.recording, case)
    if with_crash:
        crashes = [e for e in played.recording.events if _is_crash(e) and e not in own.events]
        own = replace(own, events=[*own.events, *crashes])
    made = built(own, played.recording, checks)
    left = clean_failures.copy()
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
    run: Run,
    answer: object,
    harm: Harm = "unnoticed",
    changed_at: float | None = None,
    broken_step: str | None = None,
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
        unverified=() if changed_at is None else tuple(_unverified(run, changed_at, broken_step)),
    )


def _unverified(run: Run, changed_at: float, broken_step: str | None) -> Iterator[Finding]:
    """A check that reads a recorded reply beside a changed request sees only that they differ."""
    ended = {(call.step, call.index): call.recorded.ended for call in run.trace if call.recorded}
    broken_layers = {call.layer for call in run.trace if call.step == broken_step}
    for found in run.findings:
        is_on_the_damage = found.step == broken_step and found.layer in broken_layers
        if found.channel in _OWN_CHANNELS or is_on_the_damage:
            continue
        if ended.get((found.step or "", found.call or 0), changed_at + 1) > changed_at:
            yield found
