"""Makes runs of a recording, for `diagnose`, `learn`, `compare` and `replay`."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from harness_lab.adapters.watching.building import RunBuilder, arguments_of
from harness_lab.chat.logs.conversations import Log
from harness_lab.chat.message import Message
from harness_lab.chat.messages import message_text
from harness_lab.chat.recording.agents import agents_in
from harness_lab.chat.recording.events import Event, Function, Http, Raising, Recording, TestOutcome
from harness_lab.chat.recording.runs import GroupedRun, grouped
from harness_lab.chat.recording.threads import Placed
from harness_lab.chat.tasks import NAMED_STEP, LoggedCase
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.corrections import with_corrections
from harness_lab.checks.suites.behaviour import with_behaviour
from harness_lab.core.records.finding import Finding
from harness_lab.core.records.recorded import Recorded
from harness_lab.core.records.run import Run
from harness_lab.core.records.step_name import EXIT, OUTPUT, StepKind, StepName
from harness_lab.core.records.trace import Call, Failure, Trace
from harness_lab.core.values.snapshot import Held


@dataclass(slots=True, kw_only=True)
class RecordedRun(Run):
    """A run from a recording.

    `beneath` are calls that only a comparison reads: other HTTP, the functions that were found,
    and what the program printed, changed and exited with. `label` names the run in a tidy file.
    """

    recording: Recording
    beneath: list[Call] = field(default_factory=list)
    label: str | None = None
    is_program: bool = False
    crash: Raising | None = None


def runs_of(recording: Recording, checks: CheckSet | None = None) -> Iterator[RecordedRun]:
    """Last comes one for the program itself, if there is anything of it outside the others."""
    grouping = grouped(recording)
    checks = checks and with_behaviour(checks)
    for each in grouping.runs:
        yield run_of(each, recording, checks, grouping.retried)
    if recording.program is not None or grouping.loose:
        run = run_of(GroupedRun(events=grouping.loose), recording, checks, grouping.retried)
        run.case, run.is_program = {"program": True}, True
        run.beneath += _ending_of(recording, run)
        yield run


def stored_runs(log: Log) -> Iterator[Run]:
    """The runs of traces and recordings, with the findings of the stock checks."""
    for each in log.traces():
        if isinstance(each, Run):
            yield each
        else:
            yield from (r for r in runs_of(each, CheckSet.of(None)) if r.trace and not r.is_program)


def run_of(
    grouped_run: GroupedRun,
    recording: Recording,
    checks: CheckSet | None,
    retried: set[str],
    make_builder: Callable[[CheckSet | None], RunBuilder] = RunBuilder,
) -> RecordedRun:
    events = {event.id: event for event in grouped_run.events if event.id not in retried}
    placed = {id: each for id, each in grouped_run.placed.items() if id in events}
    agents, main = agents_in(list(placed.values()), events) if placed else ({}, None)
    builder, beneath = make_builder(checks), dict[str, Call]()
    for has_ended, event in _in_order(list(events.values())):
        if (asking := placed.get(event.id)) is not None:
            take = builder.end_exchange if has_ended else builder.begin_exchange
            take(asking, agents[asking.thread])
        elif isinstance(event, Function) and not event.found:
            if has_ended:
                builder.end_step(event, event.result.get("value"))
            else:
                builder.begin_step(event)
        elif has_ended:
            beneath[event.id].finished = builder.tick()
        else:
            parent = beneath.get(event.parent or "") or builder.calls.get(event.parent or "")
            beneath[event.id] = _call_beneath(event, builder.tick(), parent)
    run = RecordedRun(
        _case_of(grouped_run, main, recording),
        "contract" if checks else "bare",
        builder.trace,
        facts=recording.facts_of(grouped_run.events),
        recording=recording,
        label=grouped_run.label,
    )
    run.beneath = _numbered(list(beneath.values()), run.trace)
    _end(run, builder, list(events.values()), main)
    return run


def _in_order(events: list[Event]) -> Iterator[tuple[bool, Event]]:
    """Each event as it begins and as it ends. What began later ends sooner."""
    moments = [(event.began, False, at) for at, event in enumerate(events)]
    moments += [(max(e.ended, e.began), True, -at) for at, e in enumerate(events)]
    return ((has_ended, events[abs(at)]) for _, has_ended, at in sorted(moments))


def _case_of(run: GroupedRun, main: Placed | None, recording: Recording) -> Any:
    if test := next((event.test for event in run.events if event.test), None):
        return {"test": test}
    labels = {NAMED_STEP + name: True for name in recording.named_steps}
    if main is not None:
        return case_from(main, labels)
    first = next((event for event in run.events if isinstance(event, Function)), None)
    if first is not None and first.about:
        return LoggedCase([{"role": "user", "content": first.about}], labels)
    return first and first.args


def case_from(main: Placed, labels: dict[str, Any]) -> LoggedCase:
    """Instructions beside the messages count where the user has said nothing."""
    messages = main.exchange.turns.messages
    if all(message.get("role") != "user" for message in messages):
        messages = [{"role": "system", "content": main.exchange.parts["instructions"]}, *messages]
    return LoggedCase(messages, labels)


def _call_beneath(event: Event, tick: int, parent: Call | None) -> Call:
    recorded = Recorded(event.began, event.ended, is_abandoned=event.cancelled)
    given: Any = (), {}
    layer: Any = None
    if isinstance(event, Http):
        name = str(StepName(f"{event.method} {event.origin.split(':')[0]}", StepKind.HTTP))
        layer = parent.layer if parent else "model" if event.event == "model" else "tool"
        given, output = ((_request_of(event),), {}), _reply_of(event)
        recorded = recorded._replace(served=event.served, is_own=event.own, doubt=event.doubt)
    elif isinstance(event, Function):
        layer, recorded = event.layer, recorded._replace(is_found=True)
        name = f"{StepName(event.name, StepKind.TOOL)}@code" if layer == "tool" else event.name
        given, output = arguments_of(event), event.result.get("value")
    elif isinstance(event, TestOutcome):
        name, output = str(StepName(f"test {event.test}", StepKind.PROGRAM)), event.outcome
        recorded = recorded._replace(reply=event.text)
    else:
        name, output = str(StepName("crash", StepKind.PROGRAM)), None
    call = Call(layer, name, 0, Held(given), tick, parent)
    call.result, call.recorded, call.stored_source = Held(output), recorded, event.source
    call.origin, call.raised = "derived", "CancelledError" if event.cancelled else None
    if isinstance(event, Http) and event.error:
        call.raised, call.failure = event.error, Failure("traceback", f"raised {event.error}")
    elif isinstance(event, Raising) and event.raised:
        call.raised, call.stored_source = event.raised, event.line_that_raised or event.source
        call.failure = (
            None if event.cancelled else Failure("traceback", f"raised {event.described}")
        )
    return call


def _request_of(event: Http) -> dict[str, Any]:
    address = urlsplit(event.url)
    query: dict[str, Any] = {}
    for name, value in parse_qsl(address.query, keep_blank_values=True):
        query[name] = f"{query[name]}&{value}" if name in query else value
    parts = {"path": address.path, "query": query, "body": event.sent}
    return {name: part for name, part in parts.items() if part}


def _reply_of(event: Http) -> Any:
    body = event.reply_events or event.reply_text or event.reply_base64
    return {"status": event.status, "body": body if event.reply is None else event.reply}


def _numbered(calls: list[Call], trace: Trace) -> list[Call]:
    """Also notes each function whose result the model was then sent."""
    counts = Counter[str]()
    last_sent = {c.name.name: c.started for c in trace if c.layer == "tool" and c.stand_in}
    for call in calls:
        call.index = counts[call.step]
        counts[call.step] += 1
        tool = call.name.name.removesuffix("@code")
        if call.recorded and call.recorded.is_found and last_sent.get(tool, -1) > call.started:
            call.recorded = call.recorded._replace(is_sent=True)
    return calls


def _end(run: RecordedRun, builder: RunBuilder, events: list[Event], main: Placed | None) -> None:
    replies = [call for call in run.trace if call.layer == "model" and call.succeeded]
    if main is not None and replies:
        run.output = message_text(replies[-1].output) or None
    crashes = (e for e in events if isinstance(e, Raising) and e.event == "crash")
    if (crash := next((each for each in crashes if not each.in_thread), None)) is not None:
        run.crash, run.error = crash, builder.error_of(crash)
    if run.mode == "bare":
        return
    checked = with_corrections(builder.findings_in(run), run.trace)
    found = [*_unanswered_crashes(run), *checked]
    if crash is not None:
        message = f"the program ended with {crash.described}"
        own = [each for each in found if each.rule != "crash" or each.step]
        ending = Finding(True, channel="traceback", message=message, rule="crash")
        found = [*own, replace(ending, actual=crash.raised, source=crash.line_that_raised)]
    # The first fault is the diagnosis, so one that was put right must not stand before another.
    run.findings = tuple(sorted(found, key=lambda f: (f.severity == "unusual", f.recovered)))


def _unanswered_crashes(run: RecordedRun) -> Iterator[Finding]:
    """A tool that raised is a fault, unless the model was told and could go on."""
    failed_models = [call.started for call in run.trace if call.layer == "model" and call.failure]
    for call in run.beneath:
        if any(call.started < at < (call.finished or 0) for at in failed_models):
            continue  # It only passes on the failure of a model that it asked.
        if call.failure and call.recorded and call.recorded.is_found and not call.recorded.is_sent:
            step, message = call.step.removesuffix("@code"), call.failure.message
            found = Finding(True, call.layer, step, call.index, "traceback", call.layer)
            yield replace(found, message=message, rule="crash", source=call.source)


def _ending_of(recording: Recording, run: RecordedRun) -> Iterator[Call]:
    """Under pytest, each test's outcome stands in place of the output."""
    if recording.end is None:
        return
    values: list[tuple[Any, StepName, Any]] = [
        ("tool", StepName(place, StepKind.EFFECT), change)
        for place, change in sorted(recording.effects.items())
    ]
    if not recording.end.is_assumed and not any(
        isinstance(e, TestOutcome) for e in recording.events
    ):
        values.append((None, OUTPUT, recording.output))
    values.append((None, EXIT, recording.end.exit))
    tick = max((call.finished or 0 for call in (*run.trace, *run.beneath)), default=0)
    began, ended = (run.facts.began, run.facts.ended) if run.facts else (0.0, 0.0)
    for at, (layer, name, value) in enumerate(values, 1):
        call = Call(layer, str(name), 0, Held(((), {})), tick + 2 * at)
        call.result, call.finished, call.origin = Held(value), call.started + 1, "derived"
        call.recorded = Recorded(began, ended)
        yield call


def agents_of(run: Run) -> dict[str, str]:
    """The name of the agent behind each step. A tool is that of the agent which asked last."""
    agents: dict[str, str] = {}
    asking: dict[str, str] = {}
    for call in run.trace:
        if call.recorded and call.recorded.agent:
            asking[call.name.agent] = call.recorded.agent
        if call.name.kind and call.name.agent in asking:
            known = agents.setdefault(call.step, asking[call.name.agent])
            if known != asking[call.name.agent]:
                # After a handoff, two agents share the step.
                agents[call.step] = ""
    return agents


def question_of(run: Run) -> str | None:
    """What the user knows a run by: their first words, or the test's name."""
    if isinstance(run.case, LoggedCase):
        said = [m for m in map(Message.of, run.case) if m.is_user_turn]
        replies = [at for at, m in enumerate(map(Message.of, run.case)) if m.role == "assistant"]
        is_whole_log = bool(replies) and not isinstance(run, RecordedRun)
        return said[0 if is_whole_log else -1].text if said else None
    if isinstance(run, RecordedRun):
        return run.case.get("test") if isinstance(run.case, dict) else None
    return run.case if isinstance(run.case, str) else None
