"""Reads the history and the reply of the proxy or an attached function as `watch` stores them.

Those two steps hold what crossed the wire, since faults are injected into it. A watched run holds
the normal form, which is the same for every API and lets the turns share their messages.
"""

from typing import Any

from harness_lab.chat.conversations import Turns
from harness_lab.chat.messages import held_by_server
from harness_lab.chat.request import listed
from harness_lab.chat.wire.model_reply import ModelReply
from harness_lab.chat.wire.model_request import normal_history
from harness_lab.records.trace import Call
from harness_lab.values.snapshot import Held

HISTORY, REPLY = "request:history", "model:reply"
WATCHED_AS = {"model_request": HISTORY, "model_reply": REPLY}


def as_watched(call: Call) -> Call | None:
    """None for another step, for a failed call, and where the server holds the earlier turns."""
    if call.step not in WATCHED_AS or call.raised:
        return None
    output, args = call.result.read(), call.inputs.read()[0]
    given: tuple[Any, ...]
    if WATCHED_AS[call.step] == HISTORY:
        given, made = (), _history_in(output)
    else:
        given, made = (_history_in(args[0] if args else None),), _message_in(output)
    if made is None or None in given:
        return None
    twin = Call(call.layer, call.step, call.index, call.inputs, call.started)
    for name in Call.__slots__:
        setattr(twin, name, getattr(call, name))
    twin.step, twin.inputs, twin.result = WATCHED_AS[call.step], Held((given, {})), Held(made)
    return twin


def _history_in(request: Any) -> Any:
    if not isinstance(request, dict) or held_by_server(listed(request)):
        return None
    return Turns(normal_history(request)).history


def _message_in(reply: Any) -> Any:
    if isinstance(reply, dict) and reply.keys() >= {"status", "content_type", "body"}:
        reply = ModelReply(reply["status"], reply["content_type"], reply["body"])
    return reply.normal if isinstance(reply, ModelReply) and reply.status == 200 else None
