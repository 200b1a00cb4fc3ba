"""What crossed each boundary during one run."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from harness_lab.core.records.finding import Channel, Objection
from harness_lab.core.records.recorded import Recorded
from harness_lab.core.records.step_name import StepName
from harness_lab.core.values.describe import brief, shorten
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.recorder.plain import to_plain

# Where a step comes from. The program's steps are those that it declares, and its agent's history,
# model, tools and nodes. An adapter derives others from what it sees around them: a part of a
# request, a tool's context, a route, or a call that was only watched.
Origin = Literal["program", "derived"]

NO_OUTPUT = Snapshot(None)
# A trace is in the order of its calls' starts, but for threads that overtake each other.
_OVERTAKING = 64
_started = attrgetter("started")


class Failure(NamedTuple):
    """Why a call handed on no output."""

    channel: Channel
    message: str


class FailedCheck(NamedTuple):
    """The name of an exit check, and the reason that it gave."""

    channel: Channel
    check: str
    reason: str

    @classmethod
    def of_timeout(cls, seconds: float | None) -> "FailedCheck":
        return cls("timeout", "timeout", f"no result within {seconds:g} s")

    @classmethod
    def from_dict(cls, row: dict[str, Any]) -> "FailedCheck":
        details: Any = {
            key: tuple(v) if type(v) is list else v for key, v in row["details"].items()
        }
        return cls(row["channel"], row["check"], Objection(row["reason"], **details))

    def to_dict(self) -> dict[str, Any]:
        details = vars(self.reason) if isinstance(self.reason, Objection) else {}
        return {**self._asdict(), "reason": str(self.reason), "details": to_plain(details)}

    @property
    def message(self) -> str:
        if self.channel == "timeout":
            return self.reason
        return f"{self.channel} {self.check}: {shorten(self.reason, 300)}"


class Call:
    """One call of a step. `args`, `kwargs` and `output` are fresh copies of what crossed.

    `index` counts the calls of that step from 0. `started` and `finished` are ticks of one
    counter for the whole run, so they order calls across threads and tasks; `finished` is None
    for a call that the run left behind. `raised` names any exception that left the step,
    control flow included, and `failure` is set only for a crash, a timeout or a failed check.
    `failed_checks` also has those that let the output pass: unusual ones, or any that a run does
    not enforce. `stream` is the type of the generator that it returned, if it did; `output` is then
    the list of its items.
    """

    __slots__ = (
        "failed_checks",
        "failure",
        "finished",
        "index",
        "inputs",
        "layer",
        "origin",
        "parent",
        "raised",
        "recorded",
        "rejected",
        "result",
        "stand_in",
        "started",
        "step",
        "stored_source",
        "stream",
        "wire",
    )

    def __init__(
        self,
        layer: str,
        step: str,
        index: int,
        inputs: Snapshot,
        started: int,
        parent: "Call | None" = None,
    ) -> None:
        self.layer = layer
        self.step = step
        self.index = index
        self.inputs = inputs
        self.started = started
        self.parent = parent
        self.finished: int | None = None
        self.result = NO_OUTPUT
        self.raised: str | None = None
        self.failure: Failure | None = None
        self.failed_checks: tuple[FailedCheck, ...] = ()
        # For a checker: whether it said no. None where it gave no signal.
        self.rejected: bool | None = None
        self.stand_in = False
        self.origin: Origin = "program"
        self.stored_source: str | None = None
        self.stream: type | None = None
        self.wire: Call | None = None
        self.recorded: Recorded | None = None

    @property
    def as_sent(self) -> "Call":
        """The call with the values that its body took and gave, where the trace shows others."""
        return self.wire or self

    @property
    def name(self) -> StepName:
        return StepName.of(self.step)

    @property
    def source(self) -> str | None:
        """`file:line` of the step's definition, where it is known."""
        return self.stored_source

    @property
    def args(self) -> tuple[Any, ...]:
        args: tuple[Any, ...] = self.inputs.restore()[0]
        return args

    @property
    def kwargs(self) -> dict[str, Any]:
        kwargs: dict[str, Any] = self.inputs.restore()[1]
        return kwargs

    @property
    def output(self) -> Any:
        return self.result.restore()

    @property
    def succeeded(self) -> bool:
        return self.finished is not None and self.raised is None and self.failure is None

    @property
    def closed_early(self) -> bool:
        """Whether it is a stream that its reader left before the end."""
        return self.raised == "GeneratorExit" and self.failure is None

    @property
    def timed_out(self) -> bool:
        return self.failure is not None and self.failure.channel == "timeout"

    def __repr__(self) -> str:
        ending = self.failure.message if self.failure else self.raised or brief(self.output)
        return f"<{self.layer} {self.step}#{self.index}: {ending}>"


class Trace(list[Call]):
    """The calls of one run, in the order they started."""

    __slots__ = ()

    def of_step(self, step: str) -> list[Call]:
        return [call for call in self if call.step == step]

    def of_layer(self, layer: str) -> list[Call]:
        return [call for call in self if call.layer == layer]


def calls_around(call: Call, trace: Sequence[Call]) -> Sequence[Call]:
    """A stretch of the trace that holds the call before this one, and all that it made."""
    start = max(0, bisect_left(trace, call.started, key=_started) - _OVERTAKING)
    if call.finished is None:
        return trace[start:]
    return trace[start : bisect_left(trace, call.finished, key=_started) + _OVERTAKING]


def turns_in(trace: Trace) -> list[int]:
    """The turn of each call, from 1. A request belongs to the reply that it is for."""
    # Steps inside a model step, such as the client that a graph's node calls, share its turn.
    layers = [None if _inside_model_step(call) else call.layer for call in trace]
    replies = accumulate(layer == "model" for layer in layers)
    prepares = (layer in ("prompt", "context") for layer in layers)
    return [max(1, so_far + ahead) for so_far, ahead in zip(replies, prepares, strict=True)]


def _inside_model_step(call: Call) -> bool:
    outer = call.parent
    while outer is not None and outer.layer != "model":
        outer = outer.parent
    return outer is not None


def by_finish(calls: Iterable[Call]) -> list[Call]:
    return sorted((c for c in calls if c.finished is not None), key=lambda c: c.finished or 0)
