"""What a results file must hold around its trials and cases."""

from typing import Annotated, Any

from pydantic import NonNegativeInt, Strict

from harness_lab.core.files.validation import Stored


class _Options(Stored):
    modes: list[str] = []


class _Origin(Stored):
    target: str = ""
    more_targets: list[str] = []
    command: list[str] = []
    skip_bad: bool = False
    checks: str = ""
    readers: list[str] = []
    timeout: float = 0


class StoredResults(Stored):
    complete: bool
    summary: dict[str, Any]
    options: _Options = _Options()
    source: _Origin = _Origin()
    notes: list[str] = []
    agents: dict[str, str] = {}
    # Each is a `CaseRecord` or a `Trial`. They are checked one by one, to save memory.
    cases: list[Any] = []
    trials: list[Any]


class StoredTrace(Stored):
    """`trial` is a position in `trials`. `clean` is a run, or the row of `traces` with that run."""

    trial: NonNegativeInt
    outcome: str
    blamed: str | None
    # Not strict, since these are tuples before they are saved and lists after.
    hits: list[Annotated[tuple[int, str], Strict(False)]]
    why: str
    answer_changes: Annotated[list[Annotated[tuple[str, str, str], Strict(False)]], Strict(False)]
    run: dict[str, Any]
    clean: Any
