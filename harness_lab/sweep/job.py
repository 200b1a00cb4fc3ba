"""What a sweep hands out, and what comes back. All of it is plain data."""

from collections.abc import Callable
from typing import NamedTuple

from harness_lab.sweep.engine.options import Coverage
from harness_lab.sweep.engine.plan import Fault
from harness_lab.sweep.engine.results import CaseRecord, Trial

SeedAndCase = tuple[int, int]


class Job(NamedTuple):
    """A survey runs each case once and only reports its plan.

    With `prices`, that run also counts the live calls of checks, replay and canaries.
    """

    coverage: Coverage
    faults: tuple[Fault, ...]
    declared_layers: dict[str, str]
    survey: bool = False
    cache: str | None = None
    prices: bool = False
    is_capped: bool = False


class Task(NamedTuple):
    """One case, less the trials that are `done`. Several workers may take a `part` each.

    `only` names the points of a sample. Those in `apart` get a run for each mode.
    """

    seed: int
    case: int
    done: tuple[Trial, ...] = ()
    part: int = 0
    parts: int = 1
    only: frozenset[str] | None = None
    apart: frozenset[str] = frozenset()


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
    # Steps whose replies the cache could not keep, and why.
    not_kept: tuple[tuple[str, str], ...] = ()


class PlannedPoint(NamedTuple):
    """`cell` is its step, operator and persistence. `calls` are the costly ones that follow it."""

    name: str
    cell: tuple[str, str, str]
    calls: int


class CaseSurveyed(NamedTuple):
    """`live_calls` are those of one clean run, and `cap` the most for one trial."""

    unit: SeedAndCase
    points: list[PlannedPoint]
    live_calls: int
    cap: int
    declared_layers: dict[str, str]
    called_steps: set[str]
    # The clean runs that some faults need besides, and their live calls.
    more_runs: int = 0
    more_calls: int = 0
    # Those of `live_calls` that are outside the trace, as a check's are. No run is spared them.
    side_calls: int = 0


class WorkerRead(NamedTuple):
    """What a worker's next results rest on, and which of it the runs change themselves."""

    names: list[str]
    state: list[str]


class WorkersQuiet:
    """All that the workers have sent is passed on, and the next event may be a while."""


Event = CaseOpened | TrialScored | CaseClosed | CaseSurveyed | WorkerRead | WorkersQuiet
# Is told of each event as it happens.
OnEvent = Callable[[Event], None]


class Stopped(Exception):
    """The sweep cannot go on. What is finished stands."""
