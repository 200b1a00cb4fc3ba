"""The runs that a TARGET holds, in one form for benches, stored traces, logs and spans."""

from collections.abc import Iterator
from typing import NamedTuple

from harness_lab.records.run import Run


class CaseRun(NamedTuple):
    """`tool_calls` says how many were read. `label` is the file's own name for the case."""

    run: Run
    tool_calls: int
    label: str | None = None

    @classmethod
    def of(cls, run: Run) -> "CaseRun":
        """For a run whose trace is all that is known of it."""
        return cls(run, sum(not call.stand_in for call in run.trace.of_layer("tool")))

    @property
    def has_content(self) -> bool:
        return bool(self.run.trace)


class CaseRuns(NamedTuple):
    """The cases, made as they are asked for, and what a report should say about all of them."""

    cases: Iterator[CaseRun]
    notes: tuple[str, ...] = ()
    # How many there are, where that is known beforehand.
    expected: int | None = None
