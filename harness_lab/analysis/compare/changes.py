"""A difference between a new run and a good one, and what became of it."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any, Literal, NamedTuple, cast

from harness_lab.analysis.compare.edits import Edit, may_be_drawn
from harness_lab.core.records.trace import Call
from harness_lab.core.values.compare import ABSENT, Difference
from harness_lab.core.values.decoding import wrongly_decoded
from harness_lab.core.values.parts import embedded_json
from harness_lab.core.values.paths import Path

# `sent` is a request as it crossed the wire, and `history` an oddity of a list of messages.
# `returned` is what a tool's function gave its framework, and `envelope` what surrounds a reply.
Kind = Literal[
    "output", "input", "sent", "history", "calls", "crash", "answer", "case", "returned", "envelope"
]

_PAIRS = [
    ("lost", "gained"),
    ("emptied", "filled"),
    ("shorter", "longer"),
    ("lower", "higher"),
    ("false", "true"),
    ("unparsed", "parsed"),
    ("vanished", "appeared"),
    ("raises", "returns"),
    ("abandoned", "awaited"),
]
OPPOSITE = dict(_PAIRS) | {other: one for one, other in _PAIRS}


class Turn(NamedTuple):
    """The message that a difference is in.

    is_new: no earlier request held it. before: the message before it, in the new request.
    """

    role: str
    text: str
    is_new: bool
    before: Any = None


@dataclass(frozen=True, slots=True)
class Delta:
    """One difference. `old` and `new` are the calls that show it, where each run has one.

    `shape` is its path without positions and ids. `after_step` ran last before a changed input.
    """

    kind: Kind
    manner: str
    difference: Difference
    shape: Path = ()
    old: Call | None = None
    new: Call | None = None
    turn: Turn | None = None
    after_step: str | None = None
    # For an oddity: how long the request would have been with nothing left out.
    size: int = 0

    @property
    def call(self) -> Call:
        """The new run's call, or else the good run's. For kinds that have one."""
        return cast(Call, self.new or self.old)

    @property
    def step(self) -> str | None:
        call = self.old or self.new
        return None if call is None else step_shown(call)

    @property
    def is_reply(self) -> bool:
        call = self.old or self.new
        return self.kind == "output" and call is not None and call.layer == "model"


def step_shown(call: Call) -> str:
    """An agent beside the main one goes by its own name, which does not depend on any order."""
    name = call.name
    if name.kind is None:
        return call.step
    agent = call.recorded.agent if name.agent and call.recorded else None
    return str(name._replace(name=name.name.removesuffix("@code"), agent=agent or name.agent))


class Standing(Enum):
    CAUSE = auto()
    FOLLOWS = auto()
    EXPLAINED = auto()
    NOT_JUDGED = auto()


class Reason(StrEnum):
    """The evidence that explains a difference, or what is missing to judge it."""

    IGNORED = "ignored"
    ACCEPTED = "accepted"
    VARIES = "varies"
    FACT = "fact_of_the_run"
    CLOCK = "time_moved_on"
    SECRET = "secret"
    CALL_ID = "call_id"
    REPLY = "follows_a_reply"
    RACE = "race"
    UNRECORDED = "not_recorded"
    MOVED = "in_another_run"
    NEW_TEST = "new_test"
    NOT_SENT = "not_sent"
    ENVELOPE = "envelope"
    # Not judged.
    MAY_BE_FRESH = "may_be_fresh"
    MAY_BE_TIME = "may_be_the_time"
    MAY_VARY = "may_vary"
    OTHER_REPLY = "other_reply"
    OTHER_INPUT = "other_input"
    OTHER_STATE = "other_state"
    NO_GOOD_RUN = "no_good_run"
    OTHER_COUNT = "other_count"
    UNREADABLE = "unreadable"
    INCOMPLETE = "incomplete"
    NO_MATCH = "no_match"
    OUT_OF_DATE = "out_of_date"
    CRASHED = "recorded_crash"
    NOTHING_EXPECTED = "nothing_expected"


_FIRST_NOT_JUDGED = list(Reason).index(Reason.MAY_BE_FRESH)
NOT_JUDGED = frozenset(list(Reason)[_FIRST_NOT_JUDGED:])


class Signature(NamedTuple):
    """What a change has in common with the same change in other runs."""

    layer: str | None
    step: str | None
    kind: Kind
    path: Path
    manner: str


@dataclass(frozen=True, slots=True, eq=False)
class Change:
    """A difference with its verdict. With no `reason` and no `cause`, it is a cause itself.

    edits: those of its edits that the verdict is about.
    is_testable: chance could explain it in one run, and may not in many.
    """

    delta: Delta
    layer: str | None
    suspects: tuple[str, ...] = ()
    reason: Reason | None = None
    cause: "Change | None" = None
    edits: tuple[Edit, ...] = ()
    is_testable: bool = False

    @property
    def standing(self) -> Standing:
        if self.reason is None:
            return Standing.FOLLOWS if self.cause else Standing.CAUSE
        return Standing.NOT_JUDGED if self.reason in NOT_JUDGED else Standing.EXPLAINED

    @property
    def signature(self) -> Signature:
        delta = self.delta
        return Signature(self.layer, delta.step, delta.kind, delta.shape, delta.manner)


ANY_KEY = "*"


def shape_of(path: Path) -> Path:
    """The path with any position in a list for each, and any id for a key that may be one."""
    return tuple(
        0 if isinstance(key, int) else ANY_KEY if _is_of_a_map(str(key)) else key for key in path
    )


def _is_of_a_map(key: str) -> bool:
    return key.isdecimal() or (may_be_drawn(key) and sum(map(str.isdigit, key)) > 1)


def manner_of(difference: Difference) -> str:
    """How a part changed, in one word."""
    _, old, new = difference
    if new is ABSENT or old is ABSENT:
        return "lost" if new is ABSENT else "gained"
    if _is_empty(new) != _is_empty(old):
        return "emptied" if _is_empty(new) else "filled"
    if type(old) in (int, float) and type(new) in (int, float) and old != new:
        return "lower" if new < old else "higher"
    if type(old) is not type(new):
        return "retyped"
    if isinstance(new, bool):
        return "true" if new else "false"
    if isinstance(new, list) and len(old) == len(new):
        return "reordered"
    if isinstance(new, str) and wrongly_decoded(new) and not wrongly_decoded(old):
        return "garbled"
    if isinstance(new, str) and (embedded_json(old) is None) != (embedded_json(new) is None):
        return "unparsed" if embedded_json(new) is None else "parsed"
    if isinstance(new, str | list) and len(old) != len(new):
        return "shorter" if len(new) < len(old) else "longer"
    return "other"


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)
