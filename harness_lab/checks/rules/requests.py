"""Ties a tool's call to the model call that asked for it."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from harness_lab.chat.history import History
from harness_lab.chat.messages import is_user_turn, messages_in, read_call
from harness_lab.chat.model import ToolCall
from harness_lab.chat.records import tool_calls_in
from harness_lab.core.records.trace import Call
from harness_lab.core.values.notation import data_in
from harness_lab.core.values.plain import to_plain
from harness_lab.core.values.snapshot import Held

_LONGEST_REMEMBERED = 4096


def fingerprint(value: Any) -> str:
    """Equal for equal data, whatever its notation or the order of its keys."""
    is_short_text = type(value) is str and len(value) <= _LONGEST_REMEMBERED
    return (_remembered if is_short_text else _written)(value)


def _written(value: Any) -> str:
    return json.dumps(to_plain(data_in(value)), sort_keys=True, ensure_ascii=False)


_remembered = lru_cache(maxsize=512)(_written)


def arguments_of(call: Call) -> str:
    """What a tool was asked, without the id that makes each call unlike every other."""
    args, _ = inputs = call.inputs.read()
    match read_call(args[0]) if args and type(args[0]) is dict and "function" in args[0] else None:
        case ToolCall(name=str(), arguments=str(text)):
            return fingerprint(text)
    args, kwargs = to_plain(inputs)
    asked = next(tool_calls_in(args[0], deep=False), None) if args else None
    if asked is not None:
        return fingerprint(asked[1]["arguments"])
    return fingerprint([*args, kwargs] if args and kwargs else args or kwargs)


def messages_sent(call: Call) -> Sequence[Any]:
    """The chat among a model call's arguments. Empty where it was given none."""
    args, kwargs = call.inputs.read()
    return max(
        (messages_in(value) or () for value in (*args, *kwargs.values())), key=len, default=()
    )


def history_sent(call: Call) -> History:
    return History.of(messages_sent(call), is_frozen=isinstance(call.inputs, Held))


def is_main_model_call(call: Call) -> bool:
    """A judge or a summarizer, which another layer calls, has a conversation of its own."""
    outer = call.parent
    return call.layer == "model" and (outer is None or is_main_model_call(outer))


def askers_in(trace: Sequence[Call]) -> dict[Call, Call | None]:
    """For each call of a tool, the latest call of the model before it."""
    askers: dict[Call, Call | None] = {}
    latest = None
    for call in trace:
        if call.layer == "tool":
            askers[call] = latest
        elif is_main_model_call(call):
            latest = call
    return askers


def same_request(one: Call | None, other: Call | None) -> bool:
    """Whether the model, at the later call, knew no more than at the earlier one."""
    if one is other or one is None or other is None:
        return one is other
    if len(messages_sent(one)) != len(messages_sent(other)):
        return False
    return fingerprint(one.inputs.read()) == fingerprint(other.inputs.read())


def answers_the_user(asker: Call | None) -> bool:
    """Whether the request ends on a turn of the user's, and not on a tool's result."""
    messages = messages_sent(asker) if asker else ()
    return bool(messages) and is_user_turn(messages[-1])
