"""A trace that is small enough to keep: a conversation's snapshots grow with its square."""

from typing import Any

from harness_lab.chat.messages import is_message_list
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.snapshot import Held, Shared


def compact_trace(trace: Trace) -> Trace:
    """Copies of the calls, with their values and parents, that hold each message once."""
    history: list[Any] = []
    twins: dict[Call | None, Call] = {}
    for call in trace:
        twin = twins[call] = Call(
            call.layer, call.step, call.index, call.inputs, call.started, twins.get(call.parent)
        )
        for name in ("finished", "result", "raised", "failure", "rejected", "stand_in"):
            setattr(twin, name, getattr(call, name))
        if type(call.inputs) is Shared:
            twin.inputs, twin.result = Held(call.inputs.read()), Held(call.result.read())
            continue
        args, kwargs = call.inputs.restore()
        if call.inputs.faithful and any(map(is_message_list, (*args, *kwargs.values()))):
            named = {key: _shared(value, history) for key, value in kwargs.items()}
            twin.inputs = Held((tuple(_shared(arg, history) for arg in args), named))
        if call.result.faithful and is_message_list(output := call.output):
            twin.result = Held(_shared(output, history))
    return Trace(twins.values())


def _shared(value: Any, history: list[Any]) -> Any:
    if type(value) is not list or not is_message_list(value):
        return value
    for position, message in enumerate(value):
        if history[position : position + 1] != [message]:
            history[position : position + 1] = [message]
    return history[: len(value)]
