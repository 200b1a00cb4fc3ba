"""The journal of a sweep: its plan, and then each event as it happens."""

import hashlib
import json
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field

from harness_lab.core.errors import UsageError
from harness_lab.core.files.journal import JournalFile, recover_entries
from harness_lab.core.files.reading import check_version
from harness_lab.core.files.validation import Stored, record_from, validated
from harness_lab.core.values.describe import shorten
from harness_lab.core.values.plain import to_outline
from harness_lab.recorder.secrets.scrubbing import Redacted, json_scrubber
from harness_lab.sweep.collector import Collector
from harness_lab.sweep.engine.definition import BenchDefinition
from harness_lab.sweep.engine.results import (
    CaseRecord,
    case_to_dict,
    trial_redactor,
    trial_sharer,
)
from harness_lab.sweep.engine.reuse.dependencies import (
    Dependencies,
    Digests,
    Settings,
    dependencies_of_a_sweep,
)
from harness_lab.sweep.job import (
    CaseClosed,
    CaseOpened,
    Event,
    Fingerprint,
    Job,
    TrialScored,
    WorkerRead,
)
from harness_lab.sweep.location import BenchLocation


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


FORMAT = 1
_LONGEST_HOLD = 0.005


class Plan(NamedTuple):
    """All that must be the same for one sweep to finish what another began."""

    parts: dict[str, Any]
    dependencies: Dependencies
    settings: Settings
    is_bundled: bool


def plan_of(bench: BenchDefinition, location: BenchLocation | None, job: Job) -> Plan:
    harness, dependencies = bench.harness, dependencies_of_a_sweep()
    code = harness.entry, harness.checks, harness.answer, harness.setup, harness.teardown
    settings = Settings(
        dependencies, *code, harness.max_steps, callable(bench.cases) and bench.cases
    )
    parts = {
        "max_trials": None,
        "max_trial_calls": None,
        **job.coverage.to_dict(),
        "target": location and location.target,
        "target or checks file": location and location.digest(),
        "cases": None if callable(bench.cases) else _digest(bench.cases),
        "list of faults": _digest(
            [(f.step, f.operator, f.call, f.path, f.magnitude) for f in job.faults]
        ),
    }
    return Plan(parts, dependencies, settings, location is not None and location.file is None)


def _digest(values: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for value in values:
        digest.update(json.dumps(to_outline(value)).encode())
    return digest.hexdigest()


class Journal:
    def __init__(self, path: Path, plan: Plan, resume_into: Collector | None) -> None:
        """A journal that is there and is not resumed is kept, with `.old` added to its name."""
        self._plan = plan
        self._stored: Digests = {}
        self._file = JournalFile(path, afresh=resume_into is None)
        try:
            resumed = resume_into is not None and _replay(path, plan, resume_into)
            first = {"resumed": True} if resumed else {"format": FORMAT, "plan": plan.parts}
            self._append([first], plan.settings.current())
        except BaseException:
            self._file.close()
            raise
        self._row_of = trial_redactor()
        self._held: list[CaseOpened | TrialScored | CaseClosed] = []
        self._written = 0
        self._due = 0.0

    def write(self, event: Event) -> None:
        """A write for each would slow quick trials, so 1% of them, or 5 ms, may be held back."""
        if isinstance(event, WorkerRead):
            self._plan.dependencies.note(event.names)
            self._plan.dependencies.note_state(event.state)
            return
        if not isinstance(event, (TrialScored, CaseOpened, CaseClosed)):
            self._flush()
            return
        self._held.append(event)
        if len(self._held) * 100 > self._written or time.monotonic() > self._due:
            self._flush()

    def _flush(self) -> None:
        held, self._held = self._held, []
        if held:
            self._append(list(map(self._entry, held)), {})
        self._written += len(held)
        self._due = time.monotonic() + _LONGEST_HOLD

    def _append(self, entries: list[dict[str, Any]], settings: Digests) -> None:
        """The first line says what has been read since the last, so no cut can lose that."""
        digests = self._plan.dependencies.current() | settings
        if news := dict(digests.items() - self._stored.items()):
            self._stored |= news
            entries[0]["rests_on"] = Redacted(sorted(news.items()))
        self._file.append(entries)

    def _entry(self, event: CaseOpened | TrialScored | CaseClosed) -> dict[str, Any]:
        if isinstance(event, TrialScored):
            entry = Redacted(trial=self._row_of(event.trial), position=event.position)
            if event.live_calls or event.saved_calls:
                entry.update(live_calls=event.live_calls, saved_calls=event.saved_calls)
            return entry
        if isinstance(event, CaseOpened):
            return {
                "opened": case_to_dict(event.record),
                "planned": event.planned,
                "fingerprint": event.fingerprint and event.fingerprint._asdict(),
            }
        return {"closed": {k: v for k, v in event._asdict().items() if k != "not_kept"}}

    def close(self) -> None:
        with closing(self._file):
            self._flush()
            # What the runs have changed in memory is no setting. Nothing is under way any more.
            if not (settings := self._plan.settings.current()).items() <= self._stored.items():
                self._append([{"resumed": True}], settings)


def _replay(path: Path, plan: Plan, collector: Collector) -> bool:
    """False for a journal that was cut before its first line ended."""
    from harness_lab.core.files.validation import InvalidData, validated

    entries = recover_entries(path)
    if (first := next(entries, None)) is None:
        return False
    try:
        stored_plan = validated(FirstLine, check_version(first[1], path, "journal", FORMAT)).plan
        rests_on = dependencies_in(first[1])
    except InvalidData as error:
        raise UsageError(f"{path}: not a journal file ({error})") from None
    _refuse_another_plan(path, stored_plan, plan.parts)
    if "max_trials" not in stored_plan:  # as in the first release
        collector.oldest_scoring = 1
    share = trial_sharer()
    for line, entry in entries:
        try:
            event = event_in(entry)
            rests_on |= dependencies_in(entry)
            if isinstance(event, TrialScored):
                if event.trial.mode not in stored_plan["modes"]:
                    raise InvalidData(f"the plan has no mode {event.trial.mode!r}")
                event = event._replace(trial=share(event.trial))
            if event is None:
                collector.start_afresh()
            elif collector.expects(event):
                collector.take(event)
            else:
                raise InvalidData("its case is not open")
        except InvalidData as error:
            raise UsageError(
                f"{path}, line {line}: not an entry of this journal ({error})"
            ) from None
    _refuse_other_code(path, rests_on, plan)
    collector.start_afresh()
    return True


def _refuse_other_code(path: Path, rests_on: Digests, plan: Plan) -> None:
    if not rests_on:
        if plan.is_bundled:
            return
        reason = "is from an earlier release, which did not note the code that it ran"
    elif changed := plan.dependencies.changed(rests_on, plan.settings):
        reason = f"rests on what has changed since ({shorten(', '.join(changed), 300)})"
    else:
        return
    raise UsageError(f"cannot resume: the journal {path} {reason}; start anew without --resume")


def _refuse_another_plan(path: Path, theirs: dict[str, Any], ours: dict[str, Any]) -> None:
    scrub = json_scrubber()
    if changed := [name for name, part in ours.items() if scrub(part) != theirs.get(scrub(name))]:
        raise UsageError(
            f"cannot resume: the journal {path} is from another plan "
            f"(different {', '.join(changed)}); repeat that sweep, or start anew without --resume"
        )
