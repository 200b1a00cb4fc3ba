"""The shape of a stored trace, format 1. Keys that it does not know are ignored."""

from typing import Any

from pydantic import Field

from harness_lab.core.files.validation import Stored
from harness_lab.core.records.trace import Origin

# A JSON scalar or a reference into `TraceRow.values`, which the unpacker checks as it goes.
Packed = Any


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
    failure: dict[str, Any] | None = None
    rejected: bool | None = None
    stand_in: bool = False
    origin: Origin = "program"
    # Set by a migration: its values are in the wire's form.
    as_sent: bool = False
    # For a call that was watched: the user's line that made it.
    source: str | None = None


class TraceRow(Stored):
    """One run. `values` is the table that its packed values refer to."""

    mode: str
    findings: list[dict[str, Any]]
    error: str | None = None
    case: Packed
    # The keys that a log gave the run. A bench's run has none.
    labels: dict[str, str] | None = None
    calls: list[CallRow]
    output: Packed
    # What the bench picked from the output, and `file:line` by step.
    answer: Packed = None
    facts: dict[str, Any] | None = None
    sources: dict[str, str] = Field(default_factory=dict)
    values: list[dict[str, Any]]
