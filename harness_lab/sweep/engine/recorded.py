"""What the engine asks of a harness whose model is a recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

from harness_lab.core.records.finding import Finding
from harness_lab.core.records.run import AnsweredRun
from harness_lab.core.values.snapshot import Snapshot
from harness_lab.runtime.modes import Mode
from harness_lab.sweep.engine.harness import Harness
from harness_lab.sweep.faults.code.reach import Places
from harness_lab.sweep.faults.injection import Injection

Harm = Literal["unnoticed", "reached_model", "silent_wrong"]


@dataclass(slots=True, kw_only=True)
class ReplayedRun(AnsweredRun):
    """A run whose replies were recorded, and so could not react to a fault.

    harm: what left the program that no clean run sends, writes or prints.
    checked: the findings with every check. `unchecked` has those that the program shows by itself.
    unverified: the findings of checks that came after a recorded reply to a changed request.
    """

    harm: Harm = "unnoticed"
    checked: tuple[Finding, ...] = ()
    unchecked: tuple[Finding, ...] = ()
    unverified: tuple[Finding, ...] = ()

    def in_mode(self, mode: Mode) -> "ReplayedRun":
        """No check stops such a run, so one serves for every mode."""
        findings = self.checked if mode.observes else self.unchecked
        return replace(self, mode=mode.name, findings=findings)


@dataclass(frozen=True, slots=True)
class RecordedHarness(Harness):
    """It runs in another process, so it takes the fault itself and no hook.

    `seconds` is how long a trial may take, where the user has said.
    """

    is_recorded: ClassVar[bool] = True
    default_modes: ClassVar[str | None] = "bare,contract"

    seconds: float | None = field(default=None, kw_only=True)

    def with_deadline(self, seconds: float, **changes: Any) -> Harness:
        return replace(self, seconds=seconds, **changes)

    def run_trial(self, case: Snapshot, mode: Mode, injection: Injection) -> ReplayedRun:
        """Raises `Overdue` for a run that does not end."""
        raise NotImplementedError

    def reach(self, case: Snapshot, changed_since: str | None) -> Places:
        """The places in the source that are this case's to break."""
        raise NotImplementedError

    def seconds_for(self, cells: Mapping[int, Sequence[tuple[str, str]]]) -> float:
        """About how long it takes to try, in each case, these steps with these operators."""
        raise NotImplementedError
