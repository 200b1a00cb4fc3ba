"""What a sweep hands out, and what comes back. All of it is plain data."""

from collections.abc import Callable
from typing import NamedTuple

from harness_lab.engine.options import Coverage
from harness_lab.engine.plan import Fault
from harness_lab.engine.results import CaseRecord, Trial


class Job(NamedTuple):
    """A survey runs each case once and only reports its plan."""

    coverage: Coverage
    faults: tuple[Fault, ...]
    declared_layers: dict[str, str]
    survey: bool = False


class Task(NamedTuple):
    """One case, less the trials that are `done`. Several workers may take a `part` each."""

    seed: int
    case: int
    done: tuple[Trial, ...] = ()
    part: int = 0
    parts: int = 1


class Fingerprint(NamedTuple):
    """Digests of a case and of its clean answer."""

    input: str
    answer: str | None


class CaseOpened(NamedTuple):
    """A case has had its clean runs, and `planned` trials in all."""

    record: CaseRecord
    planned: int = 0
    fingerprint: Fingerprint | None = None


class TrialScored(NamedTuple):
    """`position` is the trial's place in the plan of its case."""

    trial: Trial
    position: int
    live_calls: int = 0
    saved_calls: int = 0


class CaseClosed(NamedTuple):
    """A part of a case has had its trials, and the clean run after them."""

    seed: int
    case: int
    parts: int = 1
    leak: str | None = None
    live_calls: int = 0


class CaseSurveyed(NamedTuple):
    points: int
    live_calls: int
    declared_layers: dict[str, str]
    called_steps: set[str]


class WorkersQuiet:
    """All that the workers have sent is passed on, and the next event may be a while."""


Event = CaseOpened | TrialScored | CaseClosed | CaseSurveyed | WorkersQuiet
# Is told of each event as it happens.
OnEvent = Callable[[Event], None]


class Stopped(Exception):
    """The sweep cannot go on. What is finished stands."""
