"""The baseline that the gate compares with, and its file."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness_lab.errors import UsageError
from harness_lab.files.reading import read_versioned
from harness_lab.files.writing import FilePath, write_json
from harness_lab.sweep.results import Results, results_from, tally

FORMAT = 1


class CellKey(NamedTuple):
    mode: str
    step: str
    operator: str
    persistence: str

    def __str__(self) -> str:
        cell = f"({self.mode}, {self.step}, {self.operator})"
        return cell if self.persistence == "persistent" else f"{cell} {self.persistence}"


class Cell(NamedTuple):
    scored: int
    detected: int
    localized: int
    misblamed: int
    silent_wrong: int
    hung: int


@dataclass(frozen=True, slots=True)
class Baseline:
    options: dict[str, Any]
    cells: dict[CellKey, Cell]
    # For each mode: alarms, and clean runs.
    false_alarms: dict[str, tuple[int, int]]

    @classmethod
    def of(cls, results: Results) -> "Baseline":
        outcomes: dict[CellKey, Counter[str]] = defaultdict(Counter)
        for t in results.trials:
            outcomes[CellKey(t.mode, t.step, t.operator, t.persistence)][t.outcome] += 1
        cells = {key: _cell(tally(counts)) for key, counts in sorted(outcomes.items())}
        return cls(
            results.options,
            {key: cell for key, cell in cells.items() if cell.scored},
            {mode: (s["false_alarms"], s["clean_runs"]) for mode, s in results.summary.items()},
        )

    def save(self, path: FilePath) -> None:
        alarms = {
            mode: {"false_alarms": alarms, "clean_runs": runs}
            for mode, (alarms, runs) in self.false_alarms.items()
        }
        cells = (key._asdict() | cell._asdict() for key, cell in self.cells.items())
        write_json(
            path, {"format": FORMAT, "options": self.options, "clean": alarms, "cells": cells}
        )

    @classmethod
    def load(cls, path: FilePath) -> "Baseline":
        """A results file serves as a baseline too."""
        document = read_versioned(path, "baseline", FORMAT)
        if "trials" in document:
            return cls.of(results_from(document, path))
        try:
            cells = {
                CellKey._make(row[name] for name in CellKey._fields): _cell(row)
                for row in document["cells"]
            }
            alarms = {
                mode: (int(counts["false_alarms"]), int(counts["clean_runs"]))
                for mode, counts in document["clean"].items()
            }
            scored = {key: cell for key, cell in cells.items() if cell.scored > 0}
            return cls(dict(document["options"]), scored, alarms)
        except KeyError as error:
            raise UsageError(f"{path}: not a baseline file (it lacks the key {error})") from None
        except (TypeError, ValueError, AttributeError) as error:
            raise UsageError(f"{path}: not a baseline file ({error})") from None


def _cell(counts: dict[str, Any]) -> Cell:
    return Cell._make(int(counts[name]) for name in Cell._fields)
