"""Runs as plain data that is read many times and never changed."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import Any

from harness_lab.adapters.watching.runs import RecordedRun
from harness_lab.core.records.run import AnsweredRun, Run
from harness_lab.core.records.trace import Call, Trace
from harness_lab.core.values.plain import is_unknown, unknown_parts
from harness_lab.core.values.snapshot import Held


def held(run: Run) -> Run:
    """A stored or logged run that gives out its values, and no copies of them."""
    trace, copies = Trace(), dict[int, Call]()
    for call in run.trace:
        kept = copies[id(call)] = Call(call.layer, call.step, call.index, call.inputs, call.started)
        for name in Call.__slots__:
            setattr(kept, name, getattr(call, name))
        kept.stored_source = None if call.stand_in else call.source
        kept.wire = None
        kept.parent = copies.get(id(call.parent))
        kept.inputs = Held(call.inputs.read())
        kept.result = Held(call.result.read())
        trace.append(kept)
    for call in run.beneath if isinstance(run, RecordedRun) else ():
        call.parent = copies.get(id(call.parent), call.parent)
        trace.append(call)
    trace.sort(key=attrgetter("started"))
    return replace(run, trace=trace)


def without_what_is_beneath(run: Run) -> Run:
    """As the run would be in a log."""
    if not isinstance(run, RecordedRun):
        return run
    beneath = set(map(id, run.beneath))
    return replace(run, trace=Trace(call for call in run.trace if id(call) not in beneath))


def input_of(call: Call) -> Any:
    """A lone argument as it is. Otherwise the arguments by position and name."""
    args, kwargs = call.inputs.restore()
    if len(args) == 1 and not kwargs:
        return args[0]
    return {**dict(enumerate(args)), **kwargs}


def has_input(call: Call) -> bool:
    """A step without arguments shows a value, and not what the value was made from."""
    return any(call.inputs.restore())


def answer_of(run: Run) -> Any:
    """What the bench picks from the output, where that is known."""
    return run.answer if isinstance(run, AnsweredRun) else run.output


def unreadable_steps(run: Run, ignored: frozenset[str]) -> Iterator[str]:
    """A stand-in is left out: it shows a request, or an outline that names clients on purpose."""
    for call in run.trace:
        if call.stand_in or "<" not in str(call.output):
            continue
        if any(map(ignored.isdisjoint, unknown_parts(call.output))):
            yield call.step
    if is_unknown(answer_of(run)) and not (run.trace and is_unknown(run.trace[-1].output)):
        yield "the harness"
