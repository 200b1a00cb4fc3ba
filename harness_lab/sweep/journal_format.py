"""What the lines of a journal must hold."""

from typing import Any, Literal, NamedTuple

from pydantic import Field

from harness_lab.core.files.validation import Stored, record_from, validated
from harness_lab.sweep.engine.results import CaseRecord
from harness_lab.sweep.job import CaseClosed, CaseOpened, Fingerprint, TrialScored


class FirstLine(Stored):
    plan: dict[str, Any]


class _OpenedLine(NamedTuple):
    opened: CaseRecord
    planned: int
    fingerprint: Fingerprint | None = None


class _ResumedLine(Stored):
    resumed: Literal[True]


class _AnyLine(Stored):
    rests_on: dict[str, str] = Field(default={})


def dependencies_in(entry: Any) -> dict[str, str]:
    return validated(_AnyLine, entry).rests_on


def event_in(entry: Any) -> TrialScored | CaseOpened | CaseClosed | None:
    """The event on a line after the first. None stands where a sweep was resumed."""
    match entry:
        case {"opened": _}:
            return CaseOpened(*record_from(_OpenedLine, entry))
        case {"closed": closed}:
            return record_from(CaseClosed, closed, "closed")
        case {"resumed": _}:
            validated(_ResumedLine, entry)
            return None
    return record_from(TrialScored, entry)
