"""Splits the calls of one agent span, or of one trace, into conversations."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile

from harness_lab.chat.conversations import (
    Conversation,
    Conversations,
    Purpose,
    Turns,
    is_instruction,
    key_of,
)
from harness_lab.chat.logs.call_ids import repair_ids
from harness_lab.chat.logs.calls import RecordedCall
from harness_lab.chat.messages import calls_in
from harness_lab.chat.request import instructions_text, tools_in

Calls = list[RecordedCall]


def conversations_in(calls: Calls) -> Iterator[tuple[Calls, Calls]]:
    """The calls of each conversation, and the side calls that were made beside it.

    A side call is a conversation of one model call, beside one that uses tools or has more turns.
    """
    models = [call for call in calls if call.kind == "model"]
    _restore_held_turns(models)
    repair_ids(models)
    found = _split(calls)
    longer = [each for each in found if len(each) > 1 or _brings_results(each[0])]
    if not longer:
        yield from ((each, []) for each in found)
        return
    side_calls = [each[0] for each in found if len(each) == 1 and not _brings_results(each[0])]
    main = max(longer, key=len)
    yield from ((each, side_calls if each is main else []) for each in longer)


def _brings_results(call: RecordedCall) -> bool:
    return call.kind == "tool" or any(m["role"] == "tool" for m in (call.request or ())[-1:])


def _split(calls: Calls) -> list[Calls]:
    index = Conversations()
    found: dict[Conversation, Calls] = {}
    before_any: Calls = []
    for at, call in enumerate(calls):
        if call.kind == "tool":
            asker = next((c for c in _newest_first(found) if _asked_for(c, call)), None)
            owner = asker or max(found, key=lambda c: len(found[c]), default=None)
            (found[owner] if owner else before_any).append(call)
            continue
        turns, purpose = Turns(call.request or []), _purpose_of(call)
        conversation = _continued(turns, purpose, index, _newest_first(found), calls, at)
        conversation = conversation or Conversation(None, purpose, "")
        found.setdefault(conversation, []).append(call)
        if call.request:
            conversation.purpose = purpose
        conversation.sent(Turns(list(call.request)) if call.request else conversation.turns)
        if call.reply:
            conversation.replied(call.reply)
        index.mark(conversation)
    if not found:
        return [before_any]
    # No model asked for these tools, so their results are no part of the chat. A failure counts.
    max(found.values(), key=len)[:0] = [replace(call, result=None) for call in before_any]
    return list(found.values())


def _newest_first(found: dict[Conversation, Calls]) -> list[Conversation]:
    return sorted(found, key=lambda conversation: -conversation.age)


def _purpose_of(call: RecordedCall) -> Purpose:
    tools = call.keys.get("tools")
    offered = tools_in(tools) if isinstance(tools, list) else {}
    return Purpose.of({"tools": offered, "instructions": instructions_text(call.request)})


def _asked_for(conversation: Conversation, tool: RecordedCall) -> bool:
    asked = calls_in(conversation.reply)
    return any(call.name == tool.tool and tool.call_id in (None, call.id) for call in asked)


def _continued(
    turns: Turns,
    purpose: Purpose,
    index: Conversations,
    near: list[Conversation],
    calls: Calls,
    at: int,
) -> Conversation | None:
    """None for a request that opens a conversation."""
    if not turns.said:
        return next((c for c in near if c.awaits_results), near[0] if near else None)
    known = index.continued_by(turns, near)
    if known and known.purpose.is_like(purpose):
        return known
    # A retry, or a request that lost so much that only its purpose and its question are left.
    questions = {key for key, m in zip(turns.keys, turns.said, strict=True) if m["role"] == "user"}
    unfinished = (c for c in near if c.awaits_results or c.reply is None)
    alike = (c for c in unfinished if c.purpose.is_like(purpose) or not c.seen)
    fitting = (c for c in alike if not questions or not c.seen or questions & c.seen)
    if found := next(fitting, None):
        return found
    return known if known and not _only_reads(known, turns, purpose, calls, at) else None


def _only_reads(known: Conversation, turns: Turns, purpose: Purpose, calls: Calls, at: int) -> bool:
    """Whether a request with another purpose is a judge's or a summarizer's look at the history.

    A handoff, or a request that has lost its tools or its instructions, carries the history on.
    """
    reply = calls[at].reply
    later = (c for c in calls[at + 1 :] if c.request and known.purpose.is_like(_purpose_of(c)))
    if reply and (resumed := next(later, None)):
        return key_of(reply) not in map(key_of, resumed.request or ())
    is_own_question = bool(purpose.words) and not purpose.words <= known.purpose.words
    return turns.said[-1]["role"] != "tool" and is_own_question


def _restore_held_turns(calls: Calls) -> None:
    """Puts before a Responses request the turns that the server held for it."""
    for at, call in enumerate(calls):
        if not call.request or not _is_continuation(call):
            continue
        own = list(dropwhile(is_instruction, call.request))
        leading = call.request[: len(call.request) - len(own)]
        previous = _previous(call, calls[:at])
        if previous and previous.request and previous.reply:
            held = dropwhile(is_instruction, previous.request)
            leading = leading or [m for m in previous.request if is_instruction(m)]
            call.request = [*leading, *held, previous.reply, *own]
        elif own and own[0]["role"] == "tool":
            call.request = None


def _is_continuation(call: RecordedCall) -> bool:
    """Not every instrumentation records `previous_response_id`. Results alone then stand for it."""
    if call.is_continuation is not None:
        return call.is_continuation
    said = [message["role"] for message in call.request or () if not is_instruction(message)]
    is_responses = str(call.response_id).startswith("resp_") or "response" in call.span.name
    return is_responses and said[:1] == ["tool"] and "assistant" not in said


def _previous(call: RecordedCall, earlier: Calls) -> RecordedCall | None:
    named = call.keys.get("previous_response_id")
    if named and any(other.response_id for other in earlier):
        return next((other for other in reversed(earlier) if other.response_id == named), None)
    answers = any(message["role"] == "tool" for message in call.request or ())
    return next((c for c in reversed(earlier) if bool(calls_in(c.reply)) == answers), None)
