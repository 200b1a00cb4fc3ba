"""What a baseline file must hold."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, PositiveInt

from harness_lab.core.files.validation import Stored


def _has_a_scored_trial(row: list[int]) -> list[int]:
    if row[0] < 1:
        raise ValueError("it has no scored trial")
    return row


# The six counts, then the number of cases that had them.
_CaseCounts = Annotated[
    list[int], Field(min_length=7, max_length=7), AfterValidator(_has_a_scored_trial)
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
