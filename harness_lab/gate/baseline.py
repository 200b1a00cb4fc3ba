"""The baseline that the gate compares with, and its file."""

import string
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from harness_lab.engine.results import FORMAT as RESULTS_FORMAT
from harness_lab.engine.results import Results, Trial, results_from, tally
from harness_lab.errors import UsageError
from harness_lab.files.reading import check_version, read_versioned
from harness_lab.files.validation import InvalidData, validated
from harness_lab.files.writing import FilePath, write_json
from harness_lab.gate.baseline_format import StoredBaseline, StoredExtras
from harness_lab.sweep.job import Fingerprint
from harness_lab.sweep.journal_format import StoredFingerprint

FORMAT = 2
_ROW_NAMES = string.digits + string.ascii_letters


class CellKey(NamedTuple):
    mode: str
    step: str
    operator: str
    persistence: str

    @classmethod
    def of(cls, trial: Trial) -> "CellKey":
        return cls(trial.mode, trial.step, trial.operator, trial.persistence)

    def __str__(self) -> str:
        cell = f"({self.mode}, {self.step}, {self.operator})"
        return cell if self.persistence == "persistent" else f"{cell} {self.persistence}"


class Counts(NamedTuple):
    scored: int
    detected: int
    localized: int
    misblamed: int
    silent_wrong: int
    hung: int


@dataclass(frozen=True, slots=True)
class Cell:
    total: Counts
    # How many cases had each set of counts. The test for noisy harnesses works on cases.
    cases: Counter[Counts]
    # Where cases differ, a character for each from `first_case` on: which of `sorted(cases)` it
    # had, or "-". No verdict rests on it; it lets a report show a trial that got worse.
    case_rows: str = field(default="", compare=False)
    first_case: int = field(default=0, compare=False)

    def counts_in(self, case: int) -> Counts | None:
        """None where the baseline does not say."""
        at = case - self.first_case
        if not 0 <= at < len(self.case_rows):
            return None
        return dict(zip(_ROW_NAMES, sorted(self.cases), strict=False)).get(self.case_rows[at])


class Alarms(NamedTuple):
    false_alarms: int
    clean_runs: int
    cases_with_alarm: int
    cases: int


@dataclass(frozen=True, slots=True)
class Baseline:
    options: dict[str, Any]
    cells: dict[CellKey, Cell]
    alarms: dict[str, Alarms]
    noisy: bool = False
    # None where the file does not say.
    scoring: int | None = None
    # Empty in format 1. An answer that varies is None.
    cases: tuple[Fingerprint, ...] = ()

    @classmethod
    def of(cls, results: Results, *, noisy: bool | None = None) -> "Baseline":
        """Unless told, a harness counts as noisy when its answers vary between healthy runs."""
        outcomes: dict[CellKey, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for trial in results.trials:
            outcomes[CellKey.of(trial)][trial.case][trial.outcome] += 1
        cells = {key: _cell_of(by_case) for key, by_case in sorted(outcomes.items())}
        extras = validated(StoredExtras, results.extras)
        return cls(
            results.options,
            {key: cell for key, cell in cells.items() if cell.cases},
            {mode: _alarms_in(results, mode) for mode in results.modes},
            any(case.answer_varies for case in results.cases) if noisy is None else noisy,
            extras.oldest_scoring or extras.scoring,
            _digests(results, extras.fingerprints),
        )

    @property
    def case_count(self) -> int:
        """A listed case counts once, however many seeds it ran with."""
        return max((alarms.cases for alarms in self.alarms.values()), default=0)

    @property
    def sample(self) -> dict[str, int]:
        """The seeds and limits that it was made with, which a check repeats unless told."""
        names = ("seed", "seeds", "max_trials", "max_trial_calls")
        return {name: self.options[name] for name in names if name in self.options}

    def save(self, path: FilePath) -> None:
        cells = (
            {**key._asdict(), **cell.total._asdict(), "by_case": _by_case(cell)}
            | {
                name: value
                for name in ("case_rows", "first_case")
                if (value := getattr(cell, name))
            }
            for key, cell in self.cells.items()
        )
        clean = {mode: alarms._asdict() for mode, alarms in self.alarms.items()}
        head = {"format": FORMAT, "scoring": self.scoring, "options": self.options}
        cases = (case._asdict() for case in self.cases)
        write_json(
            path, {**head, "noisy": self.noisy, "clean": clean, "cases": cases, "cells": cells}
        )

    @classmethod
    def load(cls, path: FilePath) -> "Baseline":
        """A results file serves as a baseline too."""
        document = read_versioned(path, "baseline", FORMAT)
        if "trials" in document:
            results = results_from(check_version(document, path, "results", RESULTS_FORMAT), path)
            if not results.complete:
                raise UsageError(f"{path}: an incomplete sweep cannot serve as a baseline")
            try:
                baseline = cls.of(results)
            except InvalidData as error:
                raise UsageError(f"{path}: not a results file ({error})") from None
        else:
            baseline = _baseline_from(document, path)
        if not baseline.cells:
            raise UsageError(f"{path}: the baseline has no cells, so nothing could ever fail it")
        return baseline


def baseline_at(path: FilePath, *, required: bool, how_to_write: str) -> Baseline | None:
    if Path(path).exists():
        return Baseline.load(path)
    if required:
        raise UsageError(f"no baseline at {path}; write it with {how_to_write}")
    return None


def _digests(results: Results, fingerprints: list[StoredFingerprint]) -> tuple[Fingerprint, ...]:
    if len(fingerprints) != len(results.cases):
        return ()
    digests: dict[int, Fingerprint] = {}
    for record, seen in zip(results.cases, fingerprints, strict=True):
        first = digests.setdefault(record.case, Fingerprint(seen.input, seen.answer))
        if record.answer_varies or seen.answer != first.answer:
            digests[record.case] = first._replace(answer=None)
    return tuple(digests.values())


def _counts(row: Mapping[str, Any]) -> Counts:
    return Counts._make(row[name] for name in Counts._fields)


def _cell_of(by_case: Mapping[int, Counter[str]]) -> Cell:
    each = {case: _counts(tally(outcomes)) for case, outcomes in by_case.items()}
    total = Counts._make(map(sum, zip(*each.values(), strict=True)))
    cases = Counter(counts for counts in each.values() if counts.scored)
    if len(cases) < 2:
        return Cell(total, cases)
    names = dict(zip(sorted(cases), _ROW_NAMES, strict=False))
    rows = {case: names.get(counts, "-") for case, counts in each.items()}
    every = range(min(rows), max(rows) + 1)
    return Cell(total, cases, "".join(rows.get(case, "-") for case in every), every.start)


def _by_case(cell: Cell) -> list[list[int]]:
    """Rows of the six counts, then the number of cases that had them."""
    return [[*counts, cases] for counts, cases in sorted(cell.cases.items())]


def _alarms_in(results: Results, mode: str) -> Alarms:
    alarmed = [c.case for c in results.cases if any(a.mode == mode for a in c.false_alarms)]
    cases = {case.case for case in results.cases}
    return Alarms(len(alarmed), len(results.cases), len(set(alarmed)), len(cases))


def _baseline_from(document: dict[str, Any], path: FilePath) -> Baseline:
    try:
        stored = validated(StoredBaseline, document)
    except InvalidData as error:
        raise UsageError(f"{path}: not a baseline file ({error})") from None
    cells = {
        CellKey(cell.mode, cell.step, cell.operator, cell.persistence): Cell(
            _counts(vars(cell)),
            Counter({Counts(*counts): cases for *counts, cases in cell.by_case}),
            cell.case_rows,
            cell.first_case,
        )
        for cell in stored.cells
    }
    alarms = {mode: Alarms(**vars(counts)) for mode, counts in stored.clean.items()}
    cases = tuple(Fingerprint(case.input, case.answer) for case in stored.cases)
    return Baseline(dict(document["options"]), cells, alarms, stored.noisy, stored.scoring, cases)
