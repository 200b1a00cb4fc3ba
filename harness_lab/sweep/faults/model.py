"""What an operator is."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from harness_lab.core.records.step import Step
from harness_lab.core.values.snapshot import Snapshot

FAULT_CLASSES = ("crash", "missing", "malformed", "corrupt")
# The class of slips in the source. It is tried only when asked for, and `all` leaves it out.
CODE = "code"
USERS_OWN = "your own"


@dataclass
class FaultContext:
    """All that a fault may depend on, as a bug does: the call's input and earlier calls.

    `earlier` holds what the step's body returned before in this trial. `samples` holds its outputs
    on the clean run, for an operator that has to know what a pass or a refusal looks like.
    `magnitude` is the size of the damage where the trial names one, and None otherwise.
    `foreign` holds the step's outputs on a clean run of another case.
    """

    step: Step
    seed: int
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    earlier: Sequence[Snapshot] = ()
    samples: Sequence[Snapshot] = ()
    magnitude: float | None = None
    foreign: Sequence[Snapshot] = ()

    @cached_property
    def rng(self) -> random.Random:
        """Starts afresh on every call, so that equal inputs meet equal damage."""
        return random.Random(self.seed)


class Example(NamedTuple):
    """A healthy output for `harness-lab faults` to damage, with what else the operator reads."""

    output: Any
    args: tuple[Any, ...] = ()
    earlier: tuple[Any, ...] = ()
    rejects: Callable[[Any], Any] | None = None
    foreign: tuple[Any, ...] = ()
    # What the body returns when it is run once more.
    repeated: Any = None


# What an operator on fields returns to have the field taken out.
REMOVED: Any = object()


def _always(_: Any) -> bool:
    return True


@dataclass(frozen=True, slots=True, eq=False)
class Operator:
    """One way to break a step.

    `damage(part, context)` returns the damaged part, or the part as it was for no effect.
    """

    name: str
    fault: str
    damage: Callable[[Any, FaultContext], Any]
    summary: str = ""
    acts_on: Callable[[Any], bool] = _always
    fits_step: Callable[[Step], bool] = _always
    # What it acts on, as the catalogue groups it.
    family: str = "any value"
    example: Example | None = None
    # Acts on the output as a whole, never on a part of it.
    whole: bool = False
    # Acts only on parts that stand under a key or a field name.
    on_fields: bool = False
    # Acts on the outermost part that it can, and looks no further.
    outermost: bool = False
    # Runs in place of the body, which is never called.
    skips_body: bool = False
    # Runs the body twice.
    repeats_body: bool = False
    # Reads `FaultContext.foreign`, for which another case has to be run.
    borrows: bool = False
    # Reads `FaultContext.earlier`, which is kept only for such operators.
    remembers: bool = False
    # Reads `FaultContext.args` as they were before the body ran.
    reads_input: bool = False
    # Reads `FaultContext.magnitude`.
    has_magnitude: bool = False
    # Scored even when the output happened to equal the body's own.
    scored_when_run: bool = False
    # Planned only when asked for by name.
    by_request: bool = False

    @property
    def depends_on_call(self) -> bool:
        """Whether equal parts may meet other damage in another call."""
        return self.whole or self.remembers or self.reads_input
