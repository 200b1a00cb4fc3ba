"""What a results file must hold. A journal has the same rows for trials and cases."""

from typing import Annotated, Any

from pydantic import NonNegativeInt, Strict, ValidatorFunctionWrapHandler, WrapValidator

from harness_lab.engine.score import Outcome
from harness_lab.files.validation import Stored


def _as_written(number: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """pydantic would turn 2 into 2.0, and the file would change when it is saved again."""
    check(number)
    return number


class StoredTrial(Stored):
    mode: str
    seed: int
    case: int
    layer: str
    step: str
    call: int | None
    path: str | None
    fault: str
    operator: str
    persistence: str
    outcome: Outcome
    blamed: str | None
    channel: str | None
    magnitude: Annotated[float | None, WrapValidator(_as_written)] = None
    stand_in: bool = False
    mutant: str | None = None
    diff: str | None = None
    crashes: bool | None = None


class StoredFalseAlarm(Stored):
    mode: str
    layer: str | None
    step: str | None
    channel: str | None
    message: str


class StoredCase(Stored):
    seed: int
    case: int
    false_alarms: list[StoredFalseAlarm] = []
    answer_varies: bool = False
    varying_steps: list[str] = []
    leak: str | None = None
    clean_calls: int = 0
    trial_calls: int = 0
    saved_calls: int = 0
    answer_unread: bool = False
    judged_by_facts: bool = False


class _Options(Stored):
    modes: list[str] = []


class _Origin(Stored):
    target: str = ""
    more_targets: list[str] = []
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
    cases: list[StoredCase] = []
    # Each is a `StoredTrial`. They are checked one by one, to save memory.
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
