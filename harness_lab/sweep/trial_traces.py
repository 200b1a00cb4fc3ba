"""The traces of some trials, as a results file keeps them under `traces`."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from harness_lab.chat.logs.traces import run_from, trace_document
from harness_lab.core.errors import UsageError
from harness_lab.core.files.writing import FilePath
from harness_lab.core.records.run import Run
from harness_lab.core.values.differences import FieldChange, differences, first_changes
from harness_lab.core.values.paths import format_path
from harness_lab.core.values.plain import to_plain
from harness_lab.sweep.engine.harness import Harness
from harness_lab.sweep.engine.results import Results, Trial
from harness_lab.sweep.engine.score import SCORED
from harness_lab.sweep.engine.single import explain
from harness_lab.sweep.engine.trial import TrialRun
from harness_lab.sweep.reruns import Reruns, can_be_rerun

MOST_BYTES = 16 << 20
_MOST_ANSWER_CHANGES = 3

_Case = tuple[str, int, int]


class TrialTrace(NamedTuple):
    """A trial that was run again for its trace.

    `outcome` and `blamed` are those of the re-run. `hits` maps a damaged call to the part.
    """

    trial: Trial
    outcome: str
    blamed: str | None
    hits: dict[int, str]
    why: str
    answer_changes: tuple[FieldChange, ...]
    run: Run
    clean: Run


class _Rows:
    """Rows within `MOST_BYTES`. Those that are wanted least make room."""

    def __init__(self, chosen: Sequence[Trial]) -> None:
        self._rank = {trial: at for at, trial in enumerate(chosen)}
        self._rows: dict[Trial, tuple[dict[str, Any], int]] = {}
        self._cleans: dict[_Case, tuple[dict[str, Any], int]] = {}
        self.dropped = 0

    def add(self, trial: Trial, row: dict[str, Any], clean: Run) -> None:
        if _case_of(trial) not in self._cleans:
            self._cleans[_case_of(trial)] = _with_size(trace_document(clean))
        self._rows[trial] = _with_size(row)
        too_large = self._rows[trial][1] + self._cleans[_case_of(trial)][1] > MOST_BYTES
        while sum(size for _, size in (*self._rows.values(), *self._cleans.values())) > MOST_BYTES:
            del self._rows[trial if too_large else max(self._rows, key=self._rank.__getitem__)]
            self._cleans = {case: self._cleans[case] for case in map(_case_of, self._rows)}
            self.dropped += 1

    def stored(self) -> Iterator[dict[str, Any]]:
        """A row holds its clean run, or the number of an earlier row that does."""
        holders: dict[_Case, int] = {}
        for at, trial in enumerate(sorted(self._rows, key=self._rank.__getitem__)):
            holder = holders.setdefault(_case_of(trial), at)
            clean = self._cleans[_case_of(trial)][0] if holder == at else holder
            yield {**self._rows[trial][0], "clean": clean}


def _case_of(trial: Trial) -> _Case:
    return trial.mode, trial.seed, trial.case


def _with_size(document: dict[str, Any]) -> tuple[dict[str, Any], int]:
    return document, len(json.dumps(document))


def with_traces(
    results: Results, reruns: Reruns, chosen: Sequence[Trial], urgent: Collection[Trial] = ()
) -> Results:
    """`chosen` has the most wanted first. The `urgent` among them run before any other."""
    wanted, rows = set(chosen), _Rows(chosen)
    positions = {trial: at for at, trial in enumerate(results.trials) if trial in wanted}
    for batch in ([t for t in chosen if t in urgent], [t for t in chosen if t not in urgent]):
        for trial, attempt in () if reruns.stopped_because else reruns.of(batch):
            if attempt.run is not None:
                row = {"trial": positions[trial], **_row(attempt, attempt.run, reruns.harness)}
                rows.add(trial, row, attempt.clean)
    notes = []
    if reruns.stopped_because:
        notes.append(f"The re-runs stopped early: {reruns.stopped_because}.")
    if rows.dropped:
        notes.append(f"{rows.dropped} traces did not fit in the limit of {MOST_BYTES >> 20} MiB.")
    traces = {"traces": list(rows.stored()), "traces_notes": notes}
    return replace(results, extras={**results.extras, **traces})


def save_with_traces(results: Results, path: FilePath) -> None:
    """Streamed, so that each trace takes one line."""
    extras = {**results.extras, "traces": iter(results.extras["traces"])}
    replace(results, extras=extras).save(path)


def _row(attempt: TrialRun, run: Run, harness: Harness) -> dict[str, Any]:
    trial = attempt.trial
    is_miss = trial.outcome in SCORED and trial.outcome != "localized" and can_be_rerun(trial)
    changes: tuple[FieldChange, ...] = ()
    if trial.outcome in ("silent_wrong", "reached_model"):
        clean, wrong = (to_plain(harness.answer_of(each)) for each in (attempt.clean, run))
        changes = first_changes(islice(differences(clean, wrong), _MOST_ANSWER_CHANGES))
    return {
        "outcome": trial.outcome,
        "blamed": trial.blamed,
        "hits": [[call, format_path(path)] for call, path in attempt.injection.hits],
        "why": explain(attempt) if is_miss else "",
        "answer_changes": changes,
        "run": trace_document(run),
    }


def stored_traces(results: Results) -> Iterator[TrialTrace]:
    """Reads back what `with_traces` added."""
    from harness_lab.core.files.validation import InvalidData, validated
    from harness_lab.sweep.engine.results_format import StoredTrace

    rows, place = results.extras.get("traces", ()), '"traces" in the results'
    cleans: dict[int, Run] = {}
    try:
        for number, given in enumerate(rows):
            row = validated(StoredTrace, given, "traces", number)
            holder = row.clean if isinstance(row.clean, int) else number
            if holder not in cleans:
                cleans[holder] = run_from(rows[holder]["clean"], place)
            yield TrialTrace(
                results.trials[row.trial],
                row.outcome,
                row.blamed,
                dict(row.hits),
                row.why,
                tuple(FieldChange(*change) for change in row.answer_changes),
                run_from(row.run, place),
                cleans[holder],
            )
    except InvalidData as error:
        raise UsageError(f"cannot read {place} ({error})") from None
    except (LookupError, TypeError) as error:
        raise UsageError(f"cannot read {place} ({error!r})") from None
