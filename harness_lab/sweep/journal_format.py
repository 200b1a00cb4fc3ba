"""What the lines of a journal must hold."""

from typing import Any, Literal

from pydantic import Field

from harness_lab.engine.results import case_from, trial_from
from harness_lab.engine.results_format import StoredCase, StoredTrial
from harness_lab.files.validation import Stored, validated
from harness_lab.sweep.job import CaseClosed, CaseOpened, Fingerprint, TrialScored


class FirstLine(Stored):
    plan: dict[str, Any]


class _TrialLine(Stored):
    trial: StoredTrial
    position: int
    live_calls: int = 0
    saved_calls: int = 0


class StoredFingerprint(Stored):
    """Results files and baselines have the same rows."""

    input: str
    answer: str | None


class _OpenedLine(Stored):
    opened: StoredCase
    planned: int
    fingerprint: StoredFingerprint | None = None


class _Closed(Stored):
    seed: int
    case: int
    parts: int
    leak: str | None
    live_calls: int


class _ClosedLine(Stored):
    closed: _Closed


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
            opened = validated(_OpenedLine, entry)
            fingerprint = Fingerprint(**vars(opened.fingerprint)) if opened.fingerprint else None
            return CaseOpened(case_from(opened.opened), opened.planned, fingerprint)
        case {"closed": _}:
            return CaseClosed(**vars(validated(_ClosedLine, entry).closed))
        case {"resumed": _}:
            validated(_ResumedLine, entry)
            return None
    line = validated(_TrialLine, entry)
    return TrialScored(trial_from(line.trial), line.position, line.live_calls, line.saved_calls)
