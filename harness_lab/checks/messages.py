"""Stock checks on the shape and size of a list of chat messages."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from harness_lab.chat.audit import Flaw, pairing
from harness_lab.chat.dialects.openai_responses import is_aside
from harness_lab.chat.messages import (
    calls_in,
    content_of,
    field,
    held_by_server,
    instructions_beside,
    message_text,
    messages_in,
    results_in,
    role_of,
    text_of,
)
from harness_lab.chat.unknown import is_unknown_item
from harness_lab.checks.stock import (
    CallInputs,
    StockCheck,
    mismatch,
    needs_arguments,
    on_output,
    wrong_output,
)
from harness_lab.core.errors import UsageError
from harness_lab.core.records.finding import Objection
from harness_lab.core.values.describe import brief

NO_HISTORY = "found no list of messages among the step's arguments"

_CHARACTERS_IN_A_TOKEN = 4


def history_in(inputs: CallInputs) -> Sequence[Any] | None:
    """The longest list of messages that was passed in, or else held by an argument such as self."""
    values = inputs.values
    passed = [m for v in values if isinstance(v, list | tuple) and (m := messages_in(v))]
    found = passed or [m for m in map(messages_in, values) if m is not None]
    return max(found, key=len, default=None)


def made_anew(messages: Sequence[Any], history: Sequence[Any]) -> list[tuple[int, Any]]:
    """The messages, with their positions, that are not the history's very objects."""
    handed_on = set(map(id, history))
    return [(at, message) for at, message in enumerate(messages) if id(message) not in handed_on]


def not_messages(value: Any) -> str:
    return wrong_output("a list of messages", value)


@on_output
def well_formed(output: Any) -> str | None:
    """A non-empty list of messages, each with a role, and with text or parts as its content."""
    messages = messages_in(output)
    if not messages:
        return None if messages is not None and held_by_server(output) else not_messages(output)
    # The Responses API gains kinds of item often, and one that is new to us is no fault.
    has_items = field(output, "input") is messages
    for position, message in enumerate(messages):
        # This runs on every message of every turn, so the commonest shape is settled at once.
        is_text = type(message) is dict and type(message.get("content")) is str
        if is_text and message.get("role") in ("user", "assistant", "tool", "system"):
            continue
        role = role_of(message)
        if is_aside(message) or (has_items and is_unknown_item(message)):
            continue
        if role is None:
            return Objection.at(
                (position,),
                f"not a message: {brief(message)}",
                expected="a message",
                actual=brief(message),
            )
        content = content_of(message)
        if isinstance(content, str | list):
            continue
        if content is not None or role not in ("assistant", "tool", "function"):
            return mismatch((position, "content"), "text or parts", content)
    return None


@on_output
def calls_paired(output: Any) -> str | None:
    """Each tool call is answered at once, and each result answers a call."""
    messages = messages_in(output)
    return (
        not_messages(output)
        if messages is None
        else pairing_fault(messages, open_start=bool(held_by_server(output)))
    )


@on_output
def stored_calls_paired(output: Any) -> str | None:
    """As `calls_paired`, but the last calls may still be waiting, as in a paused run."""
    messages = messages_in(output)
    return not_messages(output) if messages is None else pairing_fault(messages, open_end=True)


def pairing_fault(
    messages: Sequence[Any], *, open_start: bool = False, open_end: bool = False
) -> str | None:
    """The objection to the first call or result that lacks its partner."""
    for mark in pairing(messages, open_start=open_start, open_end=open_end):
        call, where = brief(mark.call), (mark.at,)
        if mark.flaw is Flaw.UNASKED:
            return Objection.at(where, f"result {call} has no call")
        if mark.flaw is Flaw.SAME_ID:
            return Objection.at(where, f"two calls have the id {call}")
        # The history may have lost the result, or the tool may never have given one.
        return Objection.at(where, f"call {call} has no result", suspects=("tool",))
    return None


@needs_arguments
def within_budget(tokens: int, *, count: Callable[[Any], float] | None = None) -> StockCheck:
    """The output has at most `tokens` by `count(output)`, which must not be the trimmer's counter.

    By default four characters make a token, and calls and results count as text does.
    """
    if isinstance(tokens, bool) or not isinstance(tokens, int) or tokens < 1:
        raise UsageError(f"within_budget takes a positive number of tokens, not {brief(tokens)}")

    def within_budget(output: Any) -> str | None:
        if count is None and not isinstance(output, str) and messages_in(output) is None:
            return not_messages(output)
        size = count(output) if count else _characters(output) // _CHARACTERS_IN_A_TOKEN
        if size <= tokens:
            return None
        reason = f"{size} tokens, over the budget of {tokens}"
        return Objection(reason, expected=f"at most {tokens} tokens", actual=f"{size} tokens")

    return on_output(within_budget)


def _characters(request: Any) -> int:
    if isinstance(request, str):
        return len(request)
    parts: list[Any] = [*instructions_beside(request)]
    for message in messages_in(request) or ():
        if role_of(message) != "tool":
            parts.append(message_text(message))
        for call in calls_in(message):
            parts += [call.name, call.arguments]
        for result in results_in(message):
            content = result.content
            parts.append(text_of(content) if isinstance(content, list) else content)
    return sum(len(p if isinstance(p, str) else json.dumps(p, default=str)) for p in parts if p)
