"""The baseline that the gate compares with, and its file."""

import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, PositiveInt

from harness_lab.core.errors import UsageError
from harness_lab.core.files.reading import check_version, read_versioned
from harness_lab.core.files.validation import InvalidData, Stored, record_from, validated
from harness_lab.core.files.writing import FilePath, write_json
from harness_lab.sweep.engine.results import FORMAT as RESULTS_FORMAT
from harness_lab.sweep.engine.results import Results, Trial, results_from, tally
from harness_lab.sweep.engine.score import SCORED
from harness_lab.sweep.job import Fingerprint


def _has_a_scored_trial(row: list[int]) -> list[int]:
    if row[0] < 1:
        raise ValueError("it has no scored trial")
    return row


# The counts, of which only a recording has the seventh, then the number of cases that had them.
_CaseCounts = Annotated[
    list[int], Field(min_length=7, max_length=8), AfterValidator(_has_a_scored_trial)
]


class StoredCell(Stored):
    """What a cell's row holds beside its `CellKey` and its `Counts`."""

    scored: PositiveInt
    by_case: list[_CaseCounts]
    case_rows: str = ""
    first_case: int = 0


class _Options(Stored):
    modes: list[str] = []
    seed: int = 0
    seeds: PositiveInt = 1
    max_trials: PositiveInt | None = None
    max_trial_calls: int | None = None


class StoredExtras(Stored):
    """What the gate reads from a results file, besides its trials and cases."""

    scoring: PositiveInt | None = None
    oldest_scoring: PositiveInt | None = None
    fingerprints: list[Any] = []


class StoredBaseline(Stored):
    cells: list[Any]
    clean: dict[str, Any]
    options: _Options
    noisy: bool
    scoring: PositiveInt | None = None
    cases: list[Any] = []


FORMAT = 3
# Only the baseline of a recording needs the last one.
_FORMAT_WITHOUT_REACHED_MODEL = 2
_ROW_NAMES = string.digits + string.ascii_letters


class CellKey(NamedTuple):
    """What the trials that the gate counts together have in common."""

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
    reached_model: int = 0


@dataclass(frozen=True, slots=True)
class Cell:
    """The counts of one mode, step, operator and persistence, in all and case by case."""

    total: Counts
    # How many cases had each set of counts. The test for noisy harnesses works on cases.
    cases: Counter[Counts]
    # Unless every case had the same counts, a character for each from `first_case` on: which of
    # `sorted(cases)` it had, or "-".
    case_rows: str = field(default="", compare=False)
    first_case: int = field(default=0, compare=False)

    def counts_of(self, case: int) -> Counts | None:
        """None where the case had no trial, or the baseline does not say."""
        if not self.case_rows and len(self.cases) == 1:
            return next(iter(self.cases))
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
    """The counts of an earlier sweep, which the gate holds a new one against."""

    options: dict[str, Any]
    cells: dict[CellKey, Cell]
    alarms: dict[str, Alarms]
    noisy: bool = False
    # None where the file does not say.
    scoring: int | None = None
    # Empty where the file does not say. An answer that varies is None.
    cases: tuple[Fingerprint, ...] = ()

    @classmethod
    def of(cls, results: Results, *, noisy: bool = False) -> "Baseline":
        count = len({case.case for case in results.cases})
        by_cell = sorted(counts_by_case(results).items())
        extras = validated(StoredExtras, results.extras)
        return cls(
            results.options,
            {key: _cell_of(by_case, count) for key, by_case in by_cell},
            {mode: _alarms_in(results, mode) for mode in results.modes},
            noisy,
            extras.oldest_scoring or extras.scoring,
            _digests(results, _fingerprints(extras.fingerprints, "fingerprints")),
        )

    @property
    def case_count(self) -> int:
        """A listed case counts once, however many seeds it ran with."""
        return max((alarms.cases for alarms in self.alarms.values()), default=0)

    @property
    def repeated(self) -> dict[str, int]:
        """The options that a check takes from it, unless told."""
        names = ("seed", "seeds", "max_trial_calls")
        return {name: self.options[name] for name in names if name in self.options}

    @property
    def seeds(self) -> range:
        first = self.options.get("seed", 0)
        return range(first, first + self.options.get("seeds", 1))

    @property
    def draw(self) -> str | None:
        """Equal for two samples of the same trials. None where no trial was left out."""
        return self.options.get("drawn")

    @property
    def asked(self) -> list[Any]:
        """The options that choose the cells."""
        return [self.options.get(name) for name in ("modes", "layers", "faults", "persistence")]

    def save(self, path: FilePath) -> None:
        is_recorded = self.options.get("recorded")
        names = Counts._fields if is_recorded else Counts._fields[:-1]
        cells = (
            key._asdict()
            | dict(zip(names, cell.total, strict=False))
            | {"by_case": _by_case(cell, len(names))}
            | {
                name: value
                for name in ("case_rows", "first_case")
                if (value := getattr(cell, name))
            }
            for key, cell in self.cells.items()
        )
        clean = {mode: alarms._asdict() for mode, alarms in self.alarms.items()}
        version = FORMAT if is_recorded else _FORMAT_WITHOUT_REACHED_MODEL
        head = {"format": version, "scoring": self.scoring, "options": self.options}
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


def _digests(results: Results, fingerprints: list[Fingerprint]) -> tuple[Fingerprint, ...]:
    if len(fingerprints) != len(results.cases):
        return ()
    digests: dict[int, Fingerprint] = {}
    for record, seen in zip(results.cases, fingerprints, strict=True):
        first = digests.setdefault(record.case, seen)
        if record.answer_varies or seen.answer != first.answer:
            digests[record.case] = first._replace(answer=None)
    return tuple(digests.values())


def counts_from(row: Mapping[str, Any]) -> Counts:
    return Counts._make(row.get(name, 0) for name in Counts._fields)


def counts_by_case(results: Results) -> dict[CellKey, dict[int, Counts]]:
    """Of the cases and cells that have a scored trial."""
    outcomes: dict[CellKey, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for trial in results.trials:
        if trial.outcome in SCORED:
            outcomes[CellKey.of(trial)][trial.case][trial.outcome] += 1
    return {
        key: {case: counts_from(tally(own)) for case, own in by_case.items()}
        for key, by_case in outcomes.items()
    }


def total_of(parts: Iterable[Counts]) -> Counts:
    return Counts._make(map(sum, zip(*parts, strict=True)))


def _cell_of(each: Mapping[int, Counts], case_count: int) -> Cell:
    total, cases = total_of(each.values()), Counter(each.values())
    if len(cases) == 1 and len(each) == case_count:
        return Cell(total, cases)
    names = dict(zip(sorted(cases), _ROW_NAMES, strict=False))
    rows = {case: names.get(counts, "-") for case, counts in each.items()}
    every = range(min(rows), max(rows) + 1)
    return Cell(total, cases, "".join(rows.get(case, "-") for case in every), every.start)


def _by_case(cell: Cell, width: int) -> list[list[int]]:
    """Rows of so many counts, then the number of cases that had them."""
    return [[*counts[:width], cases] for counts, cases in sorted(cell.cases.items())]


def _alarms_in(results: Results, mode: str) -> Alarms:
    alarmed = [c.case for c in results.cases if any(a.mode == mode for a in c.false_alarms)]
    cases = {case.case for case in results.cases}
    return Alarms(len(alarmed), len(results.cases), len(set(alarmed)), len(cases))


def _baseline_from(document: dict[str, Any], path: FilePath) -> Baseline:
    try:
        stored = validated(StoredBaseline, document)
        cells = dict(_cell_in(row, "cells", at) for at, row in enumerate(stored.cells))
        alarms = {
            mode: record_from(Alarms, row, "clean", mode) for mode, row in stored.clean.items()
        }
        cases = tuple(_fingerprints(stored.cases, "cases"))
    except InvalidData as error:
        raise UsageError(f"{path}: not a baseline file ({error})") from None
    return Baseline(dict(document["options"]), cells, alarms, stored.noisy, stored.scoring, cases)


def _cell_in(row: Any, *within: str | int) -> tuple[CellKey, Cell]:
    key, total = record_from(CellKey, row, *within), record_from(Counts, row, *within)
    stored = validated(StoredCell, row, *within)
    by_case = Counter({Counts(*counts): cases for *counts, cases in stored.by_case})
    return key, Cell(total, by_case, stored.case_rows, stored.first_case)


def _fingerprints(rows: list[Any], key: str) -> list[Fingerprint]:
    return [record_from(Fingerprint, row, key, at) for at, row in enumerate(rows)]
