"""The runs that a TARGET holds, in one form for benches, stored traces, logs and spans."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness_lab.chat.logs.tally import Tally
from harness_lab.chat.logs.traces import calls_made
from harness_lab.core.records.run import Run


class CaseRun(NamedTuple):
    """One run of a TARGET, with what its source says about it.

    `tool_calls` says how many were read. `label` is the file's own name for the case.
    """

    run: Run
    tool_calls: int
    label: str | None = None
    # The parts that could not be read, and what would give content to a run that has none.
    unknown: Sequence[str] = ()
    content_hint: str | None = None

    @classmethod
    def of(cls, run: Run) -> "CaseRun":
        """For a run whose trace is all that is known of it."""
        return cls(run, calls_made(run, "tool"))

    @property
    def has_content(self) -> bool:
        return bool(self.run.trace)


class CaseRuns(NamedTuple):
    """The cases, made as they are asked for, and what a report should say about all of them."""

    cases: Iterator[CaseRun]
    notes: tuple[str, ...] = ()
    # For a log: complete once the cases are all read.
    tally: Tally | None = None
