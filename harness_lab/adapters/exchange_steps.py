"""Makes steps of a model call over HTTP, for `watch`, attached callables and the proxy alike.

A trace shows the history and the reply in the normal form, which is the same for every API. Faults
and stock checks act on them as they cross the wire.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from harness_lab.adapters.request_steps import Cross, cross_parts, stand_in
from harness_lab.chat.conversations import Conversation, Conversations, Purpose, agent_for
from harness_lab.chat.messages import calls_in
from harness_lab.chat.model import ToolCall
from harness_lab.chat.normal import with_results_from_text
from harness_lab.chat.request import (
    Request,
    history_of,
    instructions_text,
    new_results,
    parts_of,
    with_history,
    with_parts,
)
from harness_lab.chat.wire.exchange import Exchange, shown_history, shown_reply
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.model_request import HeldCalls, ModelRequest
from harness_lab.checks.messages import calls_paired
from harness_lab.checks.suites.messages import STAND_IN_CHECKS
from harness_lab.checks.suites.model_wire import WIRE_REPLY
from harness_lab.checks.suites.tool import SENT_RESULT
from harness_lab.core.errors import UsageError
from harness_lab.core.records.check import Check
from harness_lab.core.records.step import Body, Step
from harness_lab.core.records.step_name import CUT_OFF, HISTORY, REPLY, tool_step
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.compare import same
from harness_lab.runtime.layer import declared_layers
from harness_lab.sweep.faults.wire_sites import Site, on_wire

# A tool's own step is looked for among this many of the run's latest calls.
_LATEST_CALLS = 256
_NONE_CUT_OFF = Check(
    "contract",
    "instructions_kept",
    lambda lost, *_: "the instructions were cut off" if lost else None,
)
_WHOLE_PAIRED = Check(
    "contract",
    "calls_paired",
    lambda _, call, trace: calls_paired.objection(call.result.read(), call, trace),
)


def cross_exchange(
    exchange: Exchange,
    cross: Cross,
    trace: Trace,
    held: Mapping[str, ToolCall] | None = None,
) -> None:
    """Calls the steps of the request: its new tool results, its parts, and then its history.

    Afterwards `exchange.request` is what a fault has made of it, and `reply_step` follows.
    `held` has, by their ids, the calls that the server holds of other conversations.
    """
    body = _cross_results(exchange, cross, trace, held or {})
    if changed := _cross_parts(exchange, exchange.parts, cross):
        body = with_parts(body, changed)
    given = history_of(body)
    is_intact = body is exchange.request.body
    sent = cross(_history_step(exchange, given, is_intact))
    if sent is not given and not same(sent, given):
        body = with_history(body, sent)
        # A real bug that spoils the instructions with the history shows in both.
        if (instructions := instructions_text(body)) != instructions_text(given):
            _cross_parts(exchange, {"instructions": instructions}, cross)
    if body is not exchange.request.body:
        exchange.request = replace(exchange.request, body=body)
        exchange.turns = exchange.conversation.turns_of(exchange.request)


def reply_step(exchange: Exchange, fetch: Body, *, is_async: bool = True, url: str = "") -> Step:
    """`fetch(request)` gives the `ModelReply`. The query of `url` may hold a key, so it is cut."""
    name = str(REPLY.of_agent(exchange.conversation.agent))
    declared_layers[name] = "model"
    return Step(
        "model",
        name,
        on_wire("model", fetch),
        is_async,
        _as_sent(WIRE_REPLY),
        raises=(UsageError,),
        origin="derived",
        sent_with=url.partition("?")[0],
        shown_as=shown_reply,
        shown_arguments=(exchange.turns.history,),
    )


def _cross_results(
    exchange: Exchange, cross: Cross, trace: Trace, held: Mapping[str, ToolCall]
) -> Request:
    """Each tool result that the model is sent for the first time, unless its tool is a step."""
    conversation, body = exchange.conversation, exchange.request.body
    answered = {str(call.id): call for call in calls_in(conversation.answered)}
    messages = exchange.turns.messages
    from_text = with_results_from_text(messages, conversation.answered)
    # A result that came as the user's words cannot be damaged apart from them.
    site: Site = "request" if from_text is messages else "record"
    holder = body if from_text is messages else {"messages": from_text}
    results = new_results(holder, {**held, **answered} if answered else held)
    own_steps = _tools_with_a_step(trace) if results else ()
    for result in results:
        if result.tool not in own_steps:
            name = tool_step(result.tool, conversation.agent)
            sent = cross(stand_in("tool", name, result.content, SENT_RESULT, site), result.call)
            if site == "request" and not same(sent, result.content):
                body = result.replaced_in(body, sent)
    return body


def _tools_with_a_step(trace: Trace) -> set[str]:
    """The tools that have run as the user's own steps since the last reply, by their bare names."""
    found = set()
    for call in reversed(trace[-_LATEST_CALLS:]):
        if call.step == str(REPLY) and call.parent is None:
            break
        if call.layer == "tool" and call.origin == "program":
            found.add(call.step.rpartition(".")[2])
    return found


def _cross_parts(exchange: Exchange, parts: dict[str, Any], cross: Cross) -> dict[str, Any]:
    """Instructions that led the messages and are now gone were cut off with the history's head."""
    conversation, agent = exchange.conversation, exchange.conversation.agent
    is_same_agent = conversation.purpose.tools == set(exchange.parts["tools"])
    if conversation.leading:
        lost = conversation.leading if is_same_agent and not parts["instructions"] else ""
        parts = {**parts, "instructions": parts["instructions"] or lost}
        cross(stand_in("context", str(CUT_OFF.of_agent(agent)), lost, (_NONE_CUT_OFF,), "record"))
    if len(exchange.turns.history) < len(exchange.turns.messages):
        conversation.leading = parts["instructions"]
    return cross_parts(parts, cross, agent)


def _history_step(exchange: Exchange, given: Request, is_intact: bool) -> Step:
    """It has no input, since nothing shows what a request was made from.

    A relation to an undamaged input would catch injected faults, and no real one.
    """
    conversation, history = exchange.conversation, exchange.turns.history
    checks = _as_sent(tuple(STAND_IN_CHECKS))
    if conversation.is_whole and exchange.request.held_by_server:
        checks += (_WHOLE_PAIRED,)
    step = stand_in("context", str(HISTORY.of_agent(conversation.agent)), given, checks)

    def shown(sent: Any) -> Any:
        if sent is given and is_intact:
            return history
        if isinstance(sent, dict) and conversation.held_before:
            return conversation.turns_of(replace(exchange.request, body=sent)).history
        return shown_history(sent)

    return replace(step, shown_as=shown)


@cache
def _as_sent(checks: Iterable[Check]) -> tuple[Check, ...]:
    def on_the_wire(check: Check) -> Check:
        def objection(_shown: Any, call: Call, trace: Trace) -> str | None:
            return check.objection(call.as_sent.result.read(), call.as_sent, trace)

        return Check(check.channel, check.rule, objection)

    return tuple(map(on_the_wire, checks))


class Traffic:
    """The model calls of one run of a bench, each placed in its conversation."""

    def __init__(self, held: HeldCalls, trace: Trace | None = None) -> None:
        self._held, self._trace = held, Trace() if trace is None else trace
        self._known = Conversations()
        self._own: list[Conversation] = []
        self._purposes: list[Purpose] = []

    def begin(self, request: ModelRequest, cross: Cross) -> Exchange:
        """Calls the steps of the request."""
        parts, near = parts_of(request.body), self._own[-8:]
        holder = self._known.holding(request, near)
        turns = Conversation.turns_after(holder, request)
        if (conversation := holder or self._known.continued_by(turns, near)) is None:
            purpose = Purpose.of(parts)
            conversation = Conversation(self, purpose, agent_for(purpose, self._purposes))
            conversation.is_whole = not request.held_by_server
            self._own.append(conversation)
        conversation.sent(turns, is_held=holder is not None)
        self._known.mark(conversation)
        cross_exchange(
            exchange := Exchange(request, parts, conversation, turns),
            cross,
            self._trace,
            self._held,
        )
        return exchange

    def end(self, exchange: Exchange, reply: ModelReply) -> None:
        self._held.note(reply)
        self._known.replied(exchange.conversation, exchange.request, reply)
