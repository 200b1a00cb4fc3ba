"""The journal of a sweep: its plan, and then each event as it happens."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from harness_lab.engine.definition import BenchDefinition
from harness_lab.engine.results import (
    case_from_dict,
    case_to_dict,
    trial_encoder,
    trial_from_dict,
    trial_sharer,
)
from harness_lab.errors import UsageError
from harness_lab.files.journal import JournalFile, recover_entries
from harness_lab.files.reading import check_version
from harness_lab.files.writing import Encoded, json_scrubber
from harness_lab.sweep.collector import Collector
from harness_lab.sweep.job import CaseClosed, CaseOpened, Event, Job, TrialScored
from harness_lab.sweep.location import BenchLocation
from harness_lab.values.plain import to_plain

FORMAT = 1
_LONGEST_HOLD = 0.005


def plan_of(bench: BenchDefinition, location: BenchLocation | None, job: Job) -> dict[str, Any]:
    """All that must be the same for one sweep to finish what another began."""
    return {
        **job.coverage.to_dict(),
        "target": location and location.target,
        "target or checks file": location and location.digest(),
        "cases": None if callable(bench.cases) else _digest(bench.cases),
        "list of faults": _digest(
            [(f.step, f.operator, f.call, f.path, f.magnitude) for f in job.faults]
        ),
    }


def _digest(values: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for value in values:
        digest.update(json.dumps(to_plain(value)).encode())
    return digest.hexdigest()


class Journal:
    def __init__(self, path: Path, plan: dict[str, Any], resume_into: Collector | None) -> None:
        """A journal that is there and is not resumed is kept, with `.old` added to its name."""
        resumed = resume_into is not None and path.exists() and _replay(path, plan, resume_into)
        if path.is_file() and resume_into is None:
            path.replace(f"{path}.old")
        self._file = JournalFile(path)
        self._encode = trial_encoder()
        self._file.append([{"resumed": True} if resumed else {"format": FORMAT, "plan": plan}])
        self._held: list[CaseOpened | TrialScored | CaseClosed] = []
        self._written = 0
        self._due = 0.0

    def write(self, event: Event) -> None:
        """A write for each would slow quick trials, so 1% of them, or 5 ms, may be held back."""
        if not isinstance(event, (TrialScored, CaseOpened, CaseClosed)):
            self._flush()
            return
        self._held.append(event)
        if len(self._held) * 100 > self._written or time.monotonic() > self._due:
            self._flush()

    def _flush(self) -> None:
        held, self._held = self._held, []
        self._file.append(map(self._entry, held))
        self._written += len(held)
        self._due = time.monotonic() + _LONGEST_HOLD

    def _entry(self, event: CaseOpened | TrialScored | CaseClosed) -> Encoded | dict[str, Any]:
        if isinstance(event, TrialScored):
            trial, position, live, saved = event
            calls = f', "live_calls": {live}, "saved_calls": {saved}' if live or saved else ""
            return Encoded(f'{{"trial": {self._encode(trial)}, "position": {position}{calls}}}')
        if isinstance(event, CaseOpened):
            return {"opened": case_to_dict(event.record), "planned": event.planned}
        return {"closed": event._asdict()}

    def close(self) -> None:
        with closing(self._file):
            self._flush()


def _replay(path: Path, plan: dict[str, Any], collector: Collector) -> bool:
    """False for a journal that was cut before its first line ended."""
    entries = recover_entries(path)
    if (first := next(entries, None)) is None:
        return False
    _refuse_another_plan(path, check_version(first[1], path, "journal", FORMAT).get("plan"), plan)
    share = trial_sharer()
    for line, entry in entries:
        try:
            if "trial" in entry and entry["trial"]["mode"] not in first[1]["plan"]["modes"]:
                raise ValueError
            _take_entry(entry, collector, share)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise UsageError(f"{path}, line {line}: not an entry of this journal") from None
    collector.start_afresh()
    return True


def _take_entry(entry: dict[str, Any], collector: Collector, share: Callable[[Any], Any]) -> None:
    if "trial" in entry:
        calls = int(entry.get("live_calls", 0)), int(entry.get("saved_calls", 0))
        collector.take(
            TrialScored(share(trial_from_dict(entry["trial"])), int(entry["position"]), *calls)
        )
    elif "opened" in entry:
        collector.take(CaseOpened(case_from_dict(entry["opened"]), int(entry["planned"])))
    elif "closed" in entry:
        collector.take(CaseClosed._make(entry["closed"][name] for name in CaseClosed._fields))
    elif entry["resumed"]:
        collector.start_afresh()


def _refuse_another_plan(path: Path, theirs: Any, ours: dict[str, Any]) -> None:
    if not isinstance(theirs, dict):
        raise UsageError(f'{path}: not a journal file (it has no "plan")')
    scrub = json_scrubber()
    if changed := [name for name, part in ours.items() if scrub(part) != theirs.get(scrub(name))]:
        raise UsageError(
            f"cannot resume: the journal {path} is from another plan "
            f"(different {', '.join(changed)}); repeat that sweep, or start anew without --resume"
        )
