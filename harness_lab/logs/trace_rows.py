"""The shape of a stored trace, format 1. Keys that it does not know are ignored."""

from typing import Any

from pydantic import Field

from harness_lab.files.validation import Stored
from harness_lab.records.diagnosis import Channel
from harness_lab.records.objection import Severity
from harness_lab.records.trace import Origin

# A JSON scalar or a reference into `TraceRow.values`, which the unpacker checks as it goes.
Packed = Any


class FailureRow(Stored):
    """The crash, timeout or failed check of one call."""

    channel: Channel
    message: str


class CallRow(Stored):
    """One call. `parent` is the position of the call that made it."""

    layer: str
    step: str
    index: int
    parent: int | None = None
    started: int
    finished: int | None = None
    args: Packed
    kwargs: Packed = None
    output: Packed = None
    raised: str | None = None
    failure: FailureRow | None = None
    rejected: bool | None = None
    stand_in: bool = False
    origin: Origin = "program"
    # How release 0.2.0 marked a derived step.
    newer: bool = False
    # For a call that was watched: the user's line that made it.
    source: str | None = None


class FindingRow(Stored):
    """One thing that a check found in the run. Release 0.1.0 wrote no key after `message`."""

    layer: str | None = None
    step: str | None = None
    call: int | None = None
    channel: Channel
    surfaced_in: str | None = None
    recovered: bool
    message: str
    severity: Severity = "fault"
    turn: int | None = None
    check: str | None = None
    rule: str | None = None
    field: str | None = None
    expected: str | None = None
    actual: str | None = None
    source: str | None = None
    suspects: list[str] = Field(default_factory=list)
    whole_run: bool = False
    repeats: int = 0


class TraceRow(Stored):
    """One run. `values` is the table that its packed values refer to."""

    mode: str
    findings: list[FindingRow]
    error: str | None = None
    case: Packed
    # The keys that a log gave the run. A bench's run has none.
    labels: dict[str, str] | None = None
    calls: list[CallRow]
    output: Packed
    # What the bench picked from the output, and `file:line` by step. Release 0.1.0 wrote neither.
    answer: Packed = None
    sources: dict[str, str] = Field(default_factory=dict)
    values: list[dict[str, Any]]
