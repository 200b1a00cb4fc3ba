"""The baseline that the gate compares with, and its file."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness_lab.engine.results import Results, Trial, results_from, tally
from harness_lab.errors import UsageError
from harness_lab.files.reading import read_versioned
from harness_lab.files.writing import FilePath, write_json

FORMAT = 1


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


class Cell(NamedTuple):
    total: Counts
    # How many cases had each set of counts. The test for noisy harnesses works on cases.
    cases: Counter[Counts]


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

    @classmethod
    def of(cls, results: Results, *, noisy: bool | None = None) -> "Baseline":
        """Unless told, a harness counts as noisy when its answers vary between healthy runs."""
        outcomes: dict[CellKey, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for trial in results.trials:
            outcomes[CellKey.of(trial)][trial.case][trial.outcome] += 1
        cells = {key: _cell_of(by_case) for key, by_case in sorted(outcomes.items())}
        return cls(
            results.options,
            {key: cell for key, cell in cells.items() if cell.cases},
            {mode: _alarms_in(results, mode) for mode in results.modes},
            any(case.answer_varies for case in results.cases) if noisy is None else noisy,
        )

    @property
    def sample(self) -> dict[str, int]:
        """The seeds that it was made with, which a check repeats unless told otherwise."""
        return {name: self.options[name] for name in ("seed", "seeds") if name in self.options}

    def save(self, path: FilePath) -> None:
        cells = (
            {**key._asdict(), **cell.total._asdict(), "by_case": _by_case(cell)}
            for key, cell in self.cells.items()
        )
        clean = {mode: alarms._asdict() for mode, alarms in self.alarms.items()}
        document = {"format": FORMAT, "options": self.options, "noisy": self.noisy}
        write_json(path, {**document, "clean": clean, "cells": cells})

    @classmethod
    def load(cls, path: FilePath) -> "Baseline":
        """A results file serves as a baseline too."""
        document = read_versioned(path, "baseline", FORMAT)
        if "trials" in document:
            results = results_from(document, path)
            if not results.complete:
                raise UsageError(f"{path}: an incomplete sweep cannot serve as a baseline")
            baseline = cls.of(results)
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


def _counts(row: Mapping[str, Any]) -> Counts:
    return Counts._make(int(row[name]) for name in Counts._fields)


def _cell_of(by_case: Mapping[int, Counter[str]]) -> Cell:
    each = [_counts(tally(outcomes)) for outcomes in by_case.values()]
    total = Counts._make(map(sum, zip(*each, strict=True)))
    return Cell(total, Counter(counts for counts in each if counts.scored))


def _by_case(cell: Cell) -> list[list[int]]:
    """Rows of the six counts, then the number of cases that had them."""
    return [[*counts, cases] for counts, cases in sorted(cell.cases.items())]


def _alarms_in(results: Results, mode: str) -> Alarms:
    alarmed = [c.case for c in results.cases if any(a.mode == mode for a in c.false_alarms)]
    cases = {case.case for case in results.cases}
    return Alarms(len(alarmed), len(results.cases), len(set(alarmed)), len(cases))


def _baseline_from(document: dict[str, Any], path: FilePath) -> Baseline:
    try:
        cells = {
            CellKey._make(str(row[name]) for name in CellKey._fields): Cell(
                _counts(row),
                Counter({Counts._make(map(int, r[:-1])): int(r[-1]) for r in row["by_case"]}),
            )
            for row in document["cells"]
        }
        alarms = {
            mode: Alarms._make(int(counts[name]) for name in Alarms._fields)
            for mode, counts in document["clean"].items()
        }
        if any(type(document["options"].get(name, 1)) is not int for name in ("seed", "seeds")):
            raise ValueError("its seeds are not whole numbers")
        if any(c.scored < 1 for cell in cells.values() for c in (cell.total, *cell.cases)):
            raise ValueError("a cell has no scored trial")
        return Baseline(dict(document["options"]), cells, alarms, bool(document["noisy"]))
    except KeyError as error:
        raise UsageError(f"{path}: not a baseline file (it lacks the key {error})") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise UsageError(f"{path}: not a baseline file ({error})") from None
