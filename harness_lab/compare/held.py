"""Runs as plain data that is read many times and never changed."""

from dataclasses import replace
from typing import Any

from harness_lab.records.run import Run
from harness_lab.records.trace import Call, Trace
from harness_lab.values.growth import added_to
from harness_lab.values.snapshot import Held


def held(run: Run) -> Run:
    """A stored or logged run whose calls share the turns that they repeat, to spare memory."""
    trace, copies, sharing = Trace(), dict[int, Call](), _Sharing()
    for call in run.trace:
        kept = copies[id(call)] = Call(call.layer, call.step, call.index, call.inputs, call.started)
        for name in Call.__slots__:
            setattr(kept, name, getattr(call, name))
        args, kwargs = call.inputs.read()
        kept.stored_source = None if call.stand_in else call.source
        kept.parent = copies.get(id(call.parent))
        kept.inputs = Held((tuple(map(sharing.share, args)), kwargs))
        kept.result = Held(sharing.share(call.result.read()))
        trace.append(kept)
    return replace(run, trace=trace)


class _Sharing:
    def __init__(self) -> None:
        self._chat: list[Any] = []
        self._others: dict[str, Any] = {}

    def share(self, value: Any) -> Any:
        if type(value) is dict and type(value.get("messages")) is list:
            return {**value, "messages": self.share(value["messages"])}
        if type(value) is not list or not value or type(value[0]) is not dict:
            is_long = isinstance(value, str | dict) and value
            return self._others.setdefault(repr(value), value) if is_long else value
        if "role" not in value[0] or value is self._chat:
            return value
        if added_to(self._chat, value):
            self._chat = value
        elif value != self._chat:
            known = [
                old if old == new else new for old, new in zip(self._chat, value, strict=False)
            ]
            self._chat = known + value[len(known) :]
        return self._chat


def input_of(call: Call) -> Any:
    """A lone argument as it is. Otherwise the arguments by position and name."""
    args, kwargs = call.inputs.restore()
    if len(args) == 1 and not kwargs:
        return args[0]
    return {**dict(enumerate(args)), **kwargs}


def has_input(call: Call) -> bool:
    """A step without arguments shows a value, and not what the value was made from."""
    return any(call.inputs.restore())
