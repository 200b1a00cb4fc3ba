"""The run of one case, made as `diagnose` makes it, and the places in it where a fault can go."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, Literal, NamedTuple, cast

from harness_lab.adapters.watching.building import RunBuilder
from harness_lab.adapters.watching.runs import RecordedRun, run_of
from harness_lab.chat.recording.agents import agents_in
from harness_lab.chat.recording.events import Event, Function, Recording
from harness_lab.chat.recording.runs import GroupedRun, grouped
from harness_lab.chat.recording.threads import Placed
from harness_lab.checks.checkset import CheckSet
from harness_lab.checks.suites.behaviour import with_behaviour
from harness_lab.core.records.recorded import Recorded
from harness_lab.core.records.step import Step
from harness_lab.core.records.step_name import HISTORY, INSTRUCTIONS, StepKind, StepName
from harness_lab.core.records.trace import Call
from harness_lab.core.values.snapshot import Held
from harness_lab.recorder.plain import TYPE_KEY
from harness_lab.runtime.layer import declared_layers
from harness_lab.runtime.modes import BARE
from harness_lab.runtime.recorder import LiveCall, Recorder, steps_in
from harness_lab.runtime.scope import BodyHook
from harness_lab.sweep.faults.plausible import recorded as only_recorded
from harness_lab.sweep.faults.wire_sites import on_wire, site_of

_CHECKERS = ("guardrail", "verify")
_VERDICT = "verdict"


class Site(NamedTuple):
    """Where the program meets a step.

    function: its output is what this function returns.
    reply: it is a model's reply, `verdict` only the text of one, and `backend` another HTTP body.
    request: it is a part of a request. The program can notice a crash there, and no damage.
    `exchanges` are the ids in the recording of those that it is about.
    """

    step: Step
    kind: Literal["function", "reply", "verdict", "backend", "request"]
    function: str | None = None
    exchanges: frozenset[str | None] = frozenset()


class Built(NamedTuple):
    run: RecordedRun
    sites: dict[str, Site]


def without_types(plain: Any) -> Any:
    """The name of an object's type is no part of it that a bug could damage."""
    if isinstance(plain, dict):
        return {key: without_types(part) for key, part in plain.items() if key != TYPE_KEY}
    return list(map(without_types, plain)) if isinstance(plain, list) else plain


class _Builder(RunBuilder):
    """It keeps each call's step, for the plan, and lets `hook` act on the parts of requests."""

    def __init__(self, hook: BodyHook | None, can_crash: bool, checks: CheckSet | None) -> None:
        super().__init__(checks, self._note)
        self._hook, self._can_crash, self._counts = hook, can_crash, Counter[str]()

    def _note(self, call: LiveCall) -> None:
        self._last = call, call.spec, call.wire

    def _cross(self, placed: Placed, recorded: Recorded, step: Step, *args: Any) -> Any:
        hooked = step
        if self._hook is not None:
            body = self._hook(step, self._counts[step.name])
            hooked = step if body is step.body else replace(step, body=body)
        self._counts[step.name] += 1
        output = super()._cross(placed, recorded, hooked, *args)
        call, spec, wire = self._last
        call.spec, call.wire = spec, wire
        name = StepName.of(step.name)
        if self._can_crash and (name.is_like(HISTORY) or name.is_like(INSTRUCTIONS)):
            call.spec = replace(call.spec, body=_made_by_the_program)
        elif hooked is not step:
            call.spec = replace(call.spec, body=step.body)
        return output


def _made_by_the_program(*_: Any) -> None:
    """Stands for the code that makes a request, which can fail as any code can."""


def _users_function(*_: Any) -> None:
    """Stands for a function in another process."""


@only_recorded
def _served(*_: Any) -> None:
    """Stands for a part of what a server sends."""


on_wire("making", _made_by_the_program)


def built(
    own: GroupedRun, recording: Recording, checks: CheckSet, hook: BodyHook | None = None
) -> Built:
    """The findings are those of `diagnose --checks`. The trace has more steps, to be broken.

    Of those, one that has checks is a step from the start, as if `--step` had named it.
    """
    retried = grouped(recording).retried
    verdicts = dict(_verdicts_in(own, retried))
    events = [_as_checked(event, checks) for event in (*own.events, *verdicts.values())]
    is_proxied = recording.program is not None and recording.program.through_proxy
    builder = partial(_Builder, hook, not is_proxied)
    run = run_of(replace(own, events=events), recording, with_behaviour(checks), retried, builder)
    functions = _join_functions(run)
    if not any(isinstance(event, Function) and event.layer == "tool" for event in own.events):
        _join_backends(run)
    run.trace.sort(key=attrgetter("started"))
    sites = {}
    for name, step in steps_in(run.trace).items():
        declared_layers[name] = step.layer
        served = frozenset(c.recorded and c.recorded.served for c in run.trace.of_step(name))
        if judged := frozenset(id for id, event in verdicts.items() if event.name == name):
            sites[name] = Site(step, "verdict", exchanges=judged)
        elif name in functions:
            sites[name] = Site(step, "function", functions[name])
        elif step.body is _served:
            sites[name] = Site(step, "backend", exchanges=served)
        else:
            kind: Any = "reply" if site_of(step) == "model" else "request"
            sites[name] = Site(step, kind, exchanges=served)
    return Built(run, sites)


def _verdicts_in(own: GroupedRun, retried: set[str]) -> Iterator[tuple[str | None, Function]]:
    """What each side call says that guards or verifies, by the recorded exchange that says it."""
    placed = [each for id, each in own.placed.items() if id not in retried]
    agents = agents_in(placed, {event.id: event for event in own.events})[0] if placed else {}
    for each in placed:
        event, agent, reply = each.event, agents[each.thread], each.exchange.reply
        if (
            agent.role in _CHECKERS
            and reply is not None
            and reply.status == 200
            and not reply.calls
        ):
            name = ":".join(filter(None, (agent.prefix, _VERDICT)))
            when = {"began": event.ended + 1e-7, "ended": event.ended + 2e-7}
            what = {"name": name, "layer": agent.role, "result": {"value": reply.text}}
            fields: Any = {**when, **what, "source": event.source, "found": True}
            yield event.served, Function(event="step", id=f"{event.id} {_VERDICT}", **fields)


def _as_checked(event: Event, checks: CheckSet) -> Event:
    if isinstance(event, Function) and event.found and event.layer != "tool":
        step = checks.resolve(Step(event.layer, event.name, _users_function, False))
        if step.checks or step.rejects:
            return event.model_copy(update={"found": False})
    return event


def _join_functions(run: RecordedRun) -> dict[str, str]:
    """Gives the function behind each step that has one.

    A tool's step keeps what the model was sent, for the checks. Faults act on what it returned.
    """
    calls = cast(list[LiveCall], run.trace)
    functions = {call.step: call.step for call in calls if call.origin == "program"}
    for call in calls:
        if call.step in functions:
            call.wire = _as_returned(call)
    sent = [call for call in calls if call.layer == "tool" and call.stand_in]
    for found in (call for call in run.beneath if call.recorded and call.recorded.is_found):
        step = found.step.removesuffix("@code")
        name = StepName.of(step).name if found.layer == "tool" else step
        later = (c for c in sent if c.name.name == name and c.started > found.started)
        if found.layer == "tool" and (twin := next(later, None)) is not None:
            sent.remove(twin)
        else:
            twin = _added(run, found, step)
        twin.wire, twin.stored_source = _as_returned(found), found.stored_source
        functions[twin.step] = name
    for call in calls:
        if call.step in functions:
            step_of_code = Step(call.layer, call.step, _users_function, False, call.spec.checks)
            call.spec = replace(step_of_code, rejects=call.spec.rejects)
            call.stand_in, call.origin = False, "program"
    return functions


def _join_backends(run: RecordedRun) -> None:
    """Where no tool's function can be reached, its backend's reply is the way into its code."""
    for call in run.beneath:
        is_served = call.recorded and call.recorded.served and not call.recorded.is_own
        if call.name.kind is StepKind.HTTP and call.layer == "tool" and is_served:
            added = _added(run, call, call.step)
            added.spec, added.result = replace(added.spec, body=_served), Held(call.output["body"])


def _as_returned(call: Call) -> Call:
    returned = Call(call.layer, call.step, call.index, call.inputs, call.started)
    returned.result = Held(without_types(call.result.read()))
    return returned


def _added(run: RecordedRun, beneath: Call, step: str) -> LiveCall:
    index = len(run.trace.of_step(step))
    call = LiveCall(beneath.layer, step, index, beneath.inputs, beneath.started)
    for name in ("finished", "result", "raised", "failure", "recorded", "stored_source", "origin"):
        setattr(call, name, getattr(beneath, name))
    call.spec = Step(beneath.layer, step, _users_function, False)
    call.error, call.handling, call.given = None, None, ()
    call.checked = call.changed_inputs = False
    call.recorder = Recorder(BARE, CheckSet.of(None), None)
    run.trace.append(call)
    return call
