"""Operators that act on a list of chat messages."""

from collections.abc import Callable
from itertools import pairwise, takewhile
from typing import Any

from harness_lab.chat.entries import Entry, calls_of, pairs_of, results_of
from harness_lab.chat.messages import (
    INSTRUCTION_ROLES,
    INSTRUCTIONS_KEYS,
    field,
    is_message_list,
    messages_in,
    role_of,
)
from harness_lab.chat.model import tool_call, with_calls
from harness_lab.core.values.parts import fields_of, part_at, replace_part
from harness_lab.core.values.snapshot import copy_of
from harness_lab.sweep.faults.corrupt import ERROR_TEXTS
from harness_lab.sweep.faults.model import Example, FaultContext, Operator
from harness_lab.sweep.faults.shapes import opened, through_json
from harness_lab.sweep.faults.wordings import error_message

Messages = list[Any]


def _is_instruction(message: Any) -> bool:
    return role_of(message) in INSTRUCTION_ROLES


def _instructions(messages: Messages) -> Messages:
    return list(takewhile(_is_instruction, messages))


def _user_turns(messages: Messages) -> list[int]:
    """Anthropic's tool results come in user messages too; those are no turns."""
    results = {result.message for result in results_of(messages)}
    return [at for at, m in enumerate(messages) if role_of(m) == "user" and at not in results]


def _clean_cuts(messages: Messages, after: int) -> list[int]:
    """Where the list can start without orphaning a result."""
    inside = {
        at
        for call, result in pairs_of(messages)
        for at in range(call.message + 1, result.message + 1)
    }
    return [at for at in range(after + 1, len(messages)) if at not in inside]


def _without(messages: Messages, entry: Entry) -> Messages:
    """Takes out a call or a result, and its message where that holds no other."""
    if entry.within:
        holder = entry.path[:-1]
        rest = [p for at, p in enumerate(part_at(messages, holder)) if at != entry.within[-1]]
        if rest:
            return list(replace_part(messages, holder, rest))
    return messages[: entry.message] + messages[entry.message + 1 :]


def _user_says(text: str, messages: Messages) -> Any:
    """Built like the list's own user messages, whatever their class."""
    for at in _user_turns(messages):
        if (content := field(messages[at], "content")) is not None:
            is_item = isinstance(content, list) and "input_text" in (
                field(p, "type") for p in content
            )
            part = {"type": "input_text" if is_item else "text", "text": text}
            said = [part] if isinstance(content, list) else text
            message = _with_content(messages[at], said)
            # LangGraph would merge two messages with one id.
            old_id = field(message, "id")
            return replace_part(message, ("id",), f"{old_id}-1") if old_id else message
        if isinstance(messages[at], dict) and "parts" in messages[at]:
            return {"role": "user", "parts": [{"text": text}]}
    return {"role": "user", "content": text}


def _with_content(message: Any, content: Any) -> Any:
    if "content" in (fields_of(message) or ()):
        return replace_part(message, ("content",), content)
    # A plain object, or a model whose `content` is a property over other fields.
    message = copy_of(message)
    message.content = content
    return message


def _drop_system_message(messages: Messages, context: FaultContext) -> Messages:
    return [message for message in messages if not _is_instruction(message)]


def _drop_user_task(messages: Messages, context: FaultContext) -> Messages:
    task = _user_turns(messages)[:1]
    return [message for at, message in enumerate(messages) if at not in task]


def _drop_head(messages: Messages, context: FaultContext) -> Messages:
    cuts = _clean_cuts(messages, after=0)
    return messages[context.rng.choice(cuts) :] if cuts else messages


def _on_a_pair(
    edit: Callable[[Messages, Entry, Entry], Messages],
) -> Callable[[Messages, FaultContext], Messages]:
    def damage(messages: Messages, context: FaultContext) -> Messages:
        pairs = pairs_of(messages)
        return edit(messages, *context.rng.choice(pairs)) if pairs else messages

    return damage


@_on_a_pair
def _orphan_result_head(messages: Messages, call: Entry, result: Entry) -> Messages:
    return _instructions(messages) + messages[result.message :]


@_on_a_pair
def _orphan_result_middle(messages: Messages, call: Entry, result: Entry) -> Messages:
    return _without(messages, call)


@_on_a_pair
def _unanswered_call(messages: Messages, call: Entry, result: Entry) -> Messages:
    return _without(messages, result)


@_on_a_pair
def _message_between(messages: Messages, call: Entry, result: Entry) -> Messages:
    nudge = _user_says("Please continue.", messages)
    return [*messages[: result.message], nudge, *messages[result.message :]]


def _two_calls_with_one_id(messages: Messages, context: FaultContext) -> Messages:
    """Within one message: an id that comes back in a later turn is healthy."""
    calls = [call for call in calls_of(messages) if call.id is not None]
    if not calls:
        return messages
    call = context.rng.choice(calls)
    twin = next((c for c in calls if c.message == call.message and c.id != call.id), None)
    if twin is None:
        calls = list(part_at(messages, call.path[:-1]))
        calls.insert(calls.index(part_at(messages, call.path)), part_at(messages, call.path))
        return list(replace_part(messages, call.path[:-1], calls))
    for entry in (twin, *(result for asked, result in pairs_of(messages) if asked == twin)):
        messages = replace_part(messages, entry.id_path, call.id)
    return messages


def _swap_two_results(messages: Messages, context: FaultContext) -> Messages:
    results = [
        (result.content_path, content)
        for result in results_of(messages)
        if (content := result.place.content) is not None
    ]
    context.rng.shuffle(results)
    for position, (path, content) in enumerate(results):
        for other_path, other in results[position + 1 :]:
            if type(other) is type(content) and other != content:
                return list(replace_part(replace_part(messages, path, other), other_path, content))
    return messages


def _error_text_as_summary(messages: Messages, context: FaultContext) -> Messages:
    return _summarized(messages, context.rng.choice(ERROR_TEXTS), context)


def _random_error_as_summary(messages: Messages, context: FaultContext) -> Messages:
    return _summarized(messages, error_message(context.rng), context)


def _summarized(messages: Messages, text: str, context: FaultContext) -> Messages:
    instructions = _instructions(messages)
    cuts = _clean_cuts(messages, after=len(instructions))
    if not cuts:
        return messages
    summary = _user_says(text, messages)
    return [*instructions, summary, *messages[context.rng.choice(cuts) :]]


def _double_turn(messages: Messages, context: FaultContext) -> Messages:
    """A call is repeated with its results, so the list stays paired."""
    first = len(_instructions(messages))
    if first == len(messages):
        return messages
    edges = [first, *_clean_cuts(messages, after=first), len(messages)]
    start, end = context.rng.choice(list(pairwise(edges)))
    return [*messages[:end], *copy_of(messages[start:end]), *messages[end:]]


def _turn(call_id: str, answer: str) -> Messages:
    call = tool_call(call_id, "stock", "{}")
    return [
        with_calls({"role": "assistant", "content": None}, [call]),
        {"role": "tool", "tool_call_id": call_id, "content": answer},
    ]


_EXAMPLE = Example(
    [
        {"role": "system", "content": "Be brief"},
        {"role": "user", "content": "Ink or jam?"},
        *_turn("a", "3 left"),
        *_turn("b", "sold out"),
    ]
)


def _on_messages(
    name: str, fault: str, edit: Callable[[Messages, FaultContext], Messages], summary: str
) -> Operator:
    @through_json
    def damage(part: Any, context: FaultContext) -> Any:
        if isinstance(part, dict):
            return {key: inner for key, inner in part.items() if key not in INSTRUCTIONS_KEYS}
        edited = type(part)(edit(list(part), context))
        return part if edited == part else edited

    def acts_on(part: Any) -> bool:
        inside = opened(part)
        return is_message_list(inside) or (edit is _drop_system_message and _has_system(inside))

    return Operator(
        name,
        fault,
        damage,
        summary,
        acts_on,
        family="message list",
        example=_EXAMPLE,
        outermost=True,
    )


def _has_system(request: Any) -> bool:
    has_both = isinstance(request, dict) and any(map(request.get, INSTRUCTIONS_KEYS))
    return has_both and is_message_list(messages_in(request))


OPERATORS = tuple(
    _on_messages(*row)
    for row in (
        ("drop_system_message", "missing", _drop_system_message, "Drops the instructions"),
        ("drop_user_task", "missing", _drop_user_task, "Drops the user's first message"),
        ("drop_head", "missing", _drop_head, "Drops the front, and keeps pairs whole"),
        (
            "orphan_result_head",
            "malformed",
            _orphan_result_head,
            "Trims so that a result comes first after the instructions",
        ),
        (
            "orphan_result_middle",
            "malformed",
            _orphan_result_middle,
            "Drops a call and keeps its result",
        ),
        ("unanswered_call", "malformed", _unanswered_call, "Drops a result and keeps its call"),
        (
            "message_between_call_and_result",
            "malformed",
            _message_between,
            "Puts a user message before a result",
        ),
        (
            "two_calls_with_one_id",
            "malformed",
            _two_calls_with_one_id,
            "Gives two calls of one message the same id",
        ),
        ("swap_two_results", "corrupt", _swap_two_results, "Swaps what two results say"),
        (
            "error_text_as_summary",
            "corrupt",
            _error_text_as_summary,
            "Replaces the older turns with a summarizer's error message",
        ),
        (
            "random_error_as_summary",
            "corrupt",
            _random_error_as_summary,
            "Replaces the older turns with a made-up error message",
        ),
        ("double_turn", "corrupt", _double_turn, "Repeats a message, or a call with its results"),
    )
)
